#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "mysql/protocol/commands.h"
#include "mysql/protocol/framing.h"
#include "mysql/protocol/login.h"
#include "mysql/protocol/shared_state.h"
#include "mysql/protocol/transport.h"

namespace pinbad::mysql {

// One client's side of the protocol, from greeting to goodbye: bytes in, and bytes out through a Transport.
// Used by one thread at a time, except for cancel().
class Connection {
 public:
  static constexpr std::size_t kLoginBytesMax = kLeaseFreeBytes;

  // KILL CONNECTION calls `disconnect` from another thread.
  Connection(SharedState& shared, sql::Engine& engine, Peer peer, Transport& transport,
             std::function<void()> disconnect);
  ~Connection();

  void greet();

  // Answers every packet that `input` completes, which takes as long as their statements do.
  void receive(std::string_view input);

  // The most that the next receive() may be given. What follows a request for TLS is not ours to read.
  [[nodiscard]] std::size_t bytes_wanted() const;

  [[nodiscard]] bool open() const { return phase_ != Phase::closed; }
  [[nodiscard]] bool has_logged_in() const { return has_logged_in_; }
  [[nodiscard]] bool between_commands() const { return phase_ == Phase::commands && !reader_.started(); }
  [[nodiscard]] std::size_t packets_received() const { return packets_received_; }
  [[nodiscard]] const Peer& peer() const { return peer_; }

  // Frees what an idle connection can do without.
  void release_memory() { writer_.release_memory(); }

  // Interrupts the running statement, and lets no other start. Thread-safe.
  void cancel();

 private:
  enum class Phase : std::uint8_t { login, commands, closed };

  void handle(PacketReader::Status status);
  void handle_command(std::string_view payload);
  void continue_login(const std::optional<Admission>& admission);
  void refuse(const sql::Error& error);
  void expect_next();
  [[nodiscard]] sql::Error packet_error(PacketReader::Status status) const;

  SharedState& shared_;
  sql::Engine& engine_;
  const Peer peer_;
  std::function<void()> disconnect_;
  PacketReader reader_;
  PacketWriter writer_;
  Login login_;
  Phase phase_ = Phase::login;
  bool has_logged_in_ = false;
  bool had_command_ = false;
  bool compresses_ = false;
  bool said_goodbye_ = false;
  std::size_t packets_received_ = 0;

  std::mutex commands_mutex_;  // Held to replace commands_, and by other threads to use it.
  std::unique_ptr<Commands> commands_;
};

}  // namespace pinbad::mysql
