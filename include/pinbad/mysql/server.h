#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <string>
#include <vector>

#include "pinbad/auth/realm.h"
#include "pinbad/base/clock.h"
#include "pinbad/base/log.h"
#include "pinbad/sql/session.h"

namespace pinbad::mysql {

// Each is named after the variable that shows it.
struct Limits {
  std::size_t max_connections = 2000;                       // Lowered to fit the limit on open files.
  std::size_t max_allowed_packet = std::size_t{16} << 20U;  // One statement, or one statement's parameters.
  std::size_t max_prepared_stmt_count = 4096;               // For each connection.
  // For all connections together: commands being received, prepared statements and their long data.
  std::size_t connection_memory = std::size_t{32} << 20U;
  Duration connect_timeout = std::chrono::seconds(10);    // To log in.
  Duration wait_timeout = std::chrono::hours(8);          // Between commands.
  Duration net_read_timeout = std::chrono::seconds(30);   // To send the rest of a command.
  Duration net_write_timeout = std::chrono::seconds(60);  // To read any of a pending result.

  [[nodiscard]] std::size_t connection_memory_in_force() const {
    return std::max(connection_memory, 2 * max_allowed_packet);
  }
};

struct ServerOptions {
  // Addresses or host names, separated by commas. "*" is every address, IPv4 and IPv6. Empty means no TCP.
  std::string bind_address = "127.0.0.1";
  std::uint16_t port = 3306;  // 0 picks a free one.
  std::string socket;         // The path of a Unix socket; empty for none.
  Limits limits;
};

// Serves the MySQL protocol. One thread accepts clients and waits on the idle ones; commands run on threads of lower
// priority that come and go with demand. Thread-safe, except that start() and stop() belong to the owner's thread.
// It is abstract only to keep Asio out of this header.
class Server {
 public:
  // Binds, but serves nobody until start(). Replaces a socket file that nothing listens on. Refuses an address other
  // than loopback if no account has a password. The error names the cause and the fix. `realm` and `clock` outlive
  // the server.
  [[nodiscard]] static std::expected<std::unique_ptr<Server>, std::string> listen(const ServerOptions& options,
                                                                                  auth::Realm& realm,
                                                                                  const Clock& clock, const Log& log);
  virtual ~Server() = default;  // Stops.

  // `engine` must live until stop() has returned. Threads inherit the caller's signal mask. SIGPIPE is never raised.
  virtual void start(sql::Engine& engine) = 0;

  // Interrupts running statements, closes every connection, and removes the socket file.
  virtual void stop() = 0;

  // The options as they are in force: with the port that was picked, or 0 without TCP, and with limits that fit.
  [[nodiscard]] virtual const ServerOptions& options() const = 0;
  [[nodiscard]] std::uint16_t port() const { return options().port; }

  // Such as "127.0.0.1:3306", "[::1]:3306" and "/run/pinbad/pinbad.sock", for the start-up log.
  [[nodiscard]] virtual std::vector<std::string> endpoints() const = 0;

  // For EngineOptions::global_status: Connections, Aborted_connects, Bytes_sent and so on.
  [[nodiscard]] virtual std::vector<sql::NamedValue> status() const = 0;
};

}  // namespace pinbad::mysql
