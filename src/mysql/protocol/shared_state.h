#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "mysql/protocol/connection_memory.h"
#include "pinbad/mysql/server.h"

namespace pinbad::mysql {

struct Counters {
  using Counter = std::atomic<std::int64_t>;

  Counter connections = 0;
  Counter max_used_connections = 0;
  Counter aborted_connects = 0;  // Connections that ended before they had logged in.
  Counter aborted_clients = 0;   // Those that ended later, without COM_QUIT.
  Counter refused_connections = 0;
  Counter accept_errors = 0;
  Counter access_denied = 0;
  Counter delayed_logins = 0;
  Counter timeouts = 0;
  Counter tls_accepts = 0;
  Counter bytes_received = 0;
  Counter bytes_sent = 0;
};

// The kinds of warning that a client can cause at will, and that are therefore throttled.
enum class Warning : std::uint8_t { access_denied, bad_packet, connection_limit, stalled_reader, internal_error };

// What a server's connections have in common. Thread-safe.
class SharedState {
 public:
  SharedState(const Limits& limits, auth::Realm& realm, const Clock& clock, Log log);

  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Counters& counters() { return counters_; }
  [[nodiscard]] MemoryBudget& memory() { return memory_; }
  [[nodiscard]] auth::Realm& realm() { return realm_; }

  // Logs at most one warning of each kind a minute; the others go to the debug log.
  void warn(Warning kind, std::string_view message);

  [[nodiscard]] std::vector<sql::NamedValue> status() const;

 private:
  const Limits limits_;
  const Clock& clock_;
  const Log log_;
  Counters counters_;
  MemoryBudget memory_;
  auth::Realm& realm_;

  std::mutex mutex_;
  std::map<Warning, LogThrottle> log_throttles_;  // Guarded by mutex_.
};

}  // namespace pinbad::mysql
