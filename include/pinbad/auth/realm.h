#pragma once

#include <expected>
#include <memory>
#include <mutex>
#include <string>

#include "pinbad/auth/accounts.h"
#include "pinbad/auth/login_throttle.h"
#include "pinbad/auth/tls.h"

namespace pinbad::auth {

enum class TlsMode : std::uint8_t { off, offered, required };  // The Unix socket never requires it.

struct TlsOptions {
  TlsMode mode = TlsMode::offered;
  // PEM files; the key may be in the certificate's file. With neither, the server makes its own certificate.
  std::string certificate_file;
  std::string key_file;
};

// All that a reload may change. Cheap to copy.
struct Security {
  std::shared_ptr<const Accounts> accounts;
  TlsMode tls_mode = TlsMode::off;
  std::shared_ptr<const TlsContext> tls;  // Null unless a certificate was given.
};

// The first step of a start or a reload: reads and checks everything, and changes nothing.
[[nodiscard]] std::expected<Security, std::string> load_security(const AccountOptions& accounts, const TlsOptions& tls);

// What all ports with a login share, so that the same rules hold on each: the accounts and the certificate in force,
// and the record of failed logins. Thread-safe.
class Realm {
 public:
  explicit Realm(Security security) : security_(std::move(security)) {}

  [[nodiscard]] Security security() const;
  // The second step of a reload. Applies to later logins; connections that are open stay as they are.
  void set_security(Security security);

  // The configured certificate, or else one made at the first call, which spares an idle server OpenSSL's memory.
  [[nodiscard]] TlsContext::Result tls_context();

  [[nodiscard]] LoginThrottle& throttle() { return throttle_; }

 private:
  mutable std::mutex mutex_;
  Security security_;  // Guarded by mutex_.
  std::mutex self_signed_mutex_;
  TlsContext::Result self_signed_;  // Guarded by self_signed_mutex_. Null until it is needed.
  LoginThrottle throttle_;
};

}  // namespace pinbad::auth
