#pragma once

#include <map>
#include <mutex>
#include <string_view>

#include "pinbad/base/log.h"
#include "pinbad/sql/session.h"

namespace pinbad::sql {

// Logs why queries fail, since Grafana hides most errors from its users. For each error code, at most one a second is a
// warning, and the others go to the debug log. Thread-safe.
class FailureLog {
 public:
  FailureLog(const Clock& clock, Log log) : clock_(clock), log_(std::move(log)) {}

  void note(const Identity& client, std::string_view query, const Error& error);

 private:
  const Clock& clock_;
  const Log log_;
  std::mutex mutex_;
  std::map<ErrorCode, LogThrottle> throttles_;  // Guarded by mutex_.
};

}  // namespace pinbad::sql
