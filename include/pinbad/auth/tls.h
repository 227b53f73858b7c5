#pragma once

#include <expected>
#include <memory>
#include <string>

struct ssl_ctx_st;

namespace pinbad::auth {

// A certificate and its key, ready to serve. Immutable.
class TlsContext {
 public:
  using Result = std::expected<std::shared_ptr<const TlsContext>, std::string>;
  using Handle = std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)>;

  [[nodiscard]] static Result from_files(const std::string& certificate_file, const std::string& key_file);
  [[nodiscard]] static Result self_signed();

  // Requires a handle that has its certificate.
  explicit TlsContext(Handle handle);

  [[nodiscard]] ssl_ctx_st* handle() const { return handle_.get(); }

  // The certificate's SHA-256, as raw bytes.
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }

 private:
  Handle handle_;
  std::string fingerprint_;
};

}  // namespace pinbad::auth
