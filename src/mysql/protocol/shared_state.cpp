#include "mysql/protocol/shared_state.h"

namespace pinbad::mysql {

SharedState::SharedState(const Limits& limits, auth::Realm& realm, const Clock& clock, Log log)
    : limits_(limits),
      clock_(clock),
      log_(std::move(log)),
      memory_(limits.connection_memory_in_force()),
      realm_(realm) {}

void SharedState::warn(Warning kind, std::string_view message) {
  const std::scoped_lock lock(mutex_);
  log_.write(log_throttles_[kind].admit(clock_.now()) ? LogLevel::warning : LogLevel::debug, message);
}

std::vector<sql::NamedValue> SharedState::status() const {
  return {
      {"Aborted_clients", counters_.aborted_clients.load()},
      {"Aborted_connects", counters_.aborted_connects.load()},
      {"Access_denied_errors", counters_.access_denied.load()},
      {"Bytes_received", counters_.bytes_received.load()},
      {"Bytes_sent", counters_.bytes_sent.load()},
      {"Connection_control_delay_generated", counters_.delayed_logins.load()},
      {"Connection_errors_accept", counters_.accept_errors.load()},
      {"Connection_errors_max_connections", counters_.refused_connections.load()},
      {"Connection_memory_used", static_cast<std::int64_t>(memory_.used())},
      {"Connection_timeouts", counters_.timeouts.load()},
      {"Connections", counters_.connections.load()},
      {"Max_used_connections", counters_.max_used_connections.load()},
      {"Ssl_accepts", counters_.tls_accepts.load()},
  };
}

}  // namespace pinbad::mysql
