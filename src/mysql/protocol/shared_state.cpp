#include "mysql/protocol/shared_state.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "mysql/tls.h"

namespace pinbad::mysql {
namespace {

std::int64_t number(std::size_t size) { return static_cast<std::int64_t>(size); }

std::int64_t seconds(Duration duration) { return std::chrono::ceil<std::chrono::seconds>(duration).count(); }

}  // namespace

SharedState::SharedState(const Limits& limits, Security security, const Clock& clock, Log log)
    : limits_(limits),
      clock_(clock),
      log_(std::move(log)),
      memory_(std::max(limits.connection_memory, 2 * limits.max_allowed_packet)),
      security_(std::move(security)) {}

Security SharedState::security() const {
  const std::scoped_lock lock(mutex_);
  return security_;
}

void SharedState::set_security(Security security) {
  const std::scoped_lock lock(mutex_);
  security_ = std::move(security);
}

std::shared_ptr<const TlsContext> SharedState::tls_context() {
  if (auto configured = security().tls) return configured;
  const std::scoped_lock lock(self_signed_mutex_);
  if (!self_signed_) {
    auto made = TlsContext::self_signed();
    if (!made) throw std::runtime_error(made.error());
    self_signed_ = std::move(*made);
  }
  return self_signed_;
}

void SharedState::complain(Nuisance kind, std::string_view message) {
  std::unique_lock lock(mutex_);
  const bool admitted = log_throttles_[kind].admit(clock_.now());
  lock.unlock();
  log_.write(admitted ? LogLevel::warning : LogLevel::debug, message);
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
      {"Connection_memory_used", number(memory_.used())},
      {"Connection_timeouts", counters_.timeouts.load()},
      {"Connections", counters_.connections.load()},
      {"Max_used_connections", counters_.max_used_connections.load()},
      {"Ssl_accepts", counters_.tls_accepts.load()},
  };
}

std::vector<sql::NamedValue> SharedState::variables() const {
  const TlsMode tls_mode = security().tls_mode;
  return {
      {"connect_timeout", seconds(limits_.connect_timeout)},
      {"connection_memory", number(memory_.size())},
      {"have_ssl", tls_mode == TlsMode::off ? "DISABLED" : "YES"},
      {"interactive_timeout", seconds(limits_.wait_timeout)},
      {"max_allowed_packet", number(limits_.max_allowed_packet)},
      {"max_connections", number(limits_.max_connections)},
      {"max_prepared_stmt_count", number(limits_.max_prepared_stmt_count)},
      {"net_read_timeout", seconds(limits_.net_read_timeout)},
      {"net_write_timeout", seconds(limits_.net_write_timeout)},
      {"require_secure_transport", tls_mode == TlsMode::required ? "ON" : "OFF"},
      {"tls_version", "TLSv1.2,TLSv1.3"},
      {"wait_timeout", seconds(limits_.wait_timeout)},
  };
}

}  // namespace pinbad::mysql
