#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "mysql/login_throttle.h"
#include "mysql/protocol/memory_budget.h"
#include "pinbad/mysql/server.h"

namespace pinbad::mysql {

struct Counters {
  using Counter = std::atomic<std::int64_t>;

  Counter connections = 0;
  Counter max_used_connections = 0;
  Counter aborted_connects = 0;  // Ended before they had logged in.
  Counter aborted_clients = 0;   // Ended later, without saying goodbye.
  Counter refused_connections = 0;
  Counter accept_errors = 0;
  Counter access_denied = 0;
  Counter delayed_logins = 0;
  Counter timeouts = 0;
  Counter tls_accepts = 0;
  Counter bytes_received = 0;
  Counter bytes_sent = 0;
};

// Events that a client can repeat at will.
enum class Nuisance : std::uint8_t { access_denied, bad_packet, connection_limit, stalled_reader, internal_error };

// What a server's connections have in common. Thread-safe.
class SharedState {
 public:
  SharedState(const Limits& limits, Security security, const Clock& clock, Log log);

  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Counters& counters() { return counters_; }
  [[nodiscard]] MemoryBudget& memory() { return memory_; }
  [[nodiscard]] LoginThrottle& throttle() { return throttle_; }

  [[nodiscard]] Security security() const;
  void set_security(Security security);

  // The configured certificate, or else one made at the first call, which spares an idle server OpenSSL's memory.
  // Throws std::runtime_error if that fails.
  [[nodiscard]] std::shared_ptr<const TlsContext> tls_context();

  // Logs at most one warning of each kind a minute; the others go to the debug log.
  void complain(Nuisance kind, std::string_view message);

  [[nodiscard]] std::vector<sql::NamedValue> status() const;
  [[nodiscard]] std::vector<sql::NamedValue> variables() const;

 private:
  const Limits limits_;
  const Clock& clock_;
  const Log log_;
  Counters counters_;
  MemoryBudget memory_;
  LoginThrottle throttle_;

  mutable std::mutex mutex_;  // Guards the next two.
  Security security_;
  std::map<Nuisance, LogThrottle> log_throttles_;

  std::mutex self_signed_mutex_;
  std::shared_ptr<const TlsContext> self_signed_;
};

}  // namespace pinbad::mysql
