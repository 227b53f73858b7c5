#pragma once

#include <expected>
#include <mutex>
#include <string>

#include "pinbad/auth/realm.h"
#include "pinbad/base/log.h"
#include "pinbad/http/message.h"

namespace pinbad::web {

// Whether a browser sent the request for a page of another origin.
[[nodiscard]] bool is_cross_origin(const http::Request& request);

// Whether the client is on this machine and meant to reach it. A name that only resolves to loopback could be another
// site's, and a proxy on loopback speaks for anyone.
[[nodiscard]] bool is_local(const http::Request& request);

// HTTP Basic logins with the SQL accounts. Thread-safe.
class Login {
 public:
  Login(auth::Realm& realm, const Clock& clock, Log log) : realm_(realm), clock_(clock), log_(std::move(log)) {}

  // The account's name, or why it is denied. A request without credentials asks to be root with no password. After
  // failed logins, this waits.
  [[nodiscard]] std::expected<std::string, std::string> admit(const http::Request& request);

 private:
  [[nodiscard]] bool wait_out_failures(const std::string& user, bool succeeded, const http::Request& request);

  auth::Realm& realm_;
  const Clock& clock_;
  const Log log_;
  std::mutex mutex_;
  LogThrottle log_throttle_;  // Guarded by mutex_.
};

}  // namespace pinbad::web
