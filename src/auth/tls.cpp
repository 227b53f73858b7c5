#include "pinbad/auth/tls.h"

#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include "pinbad/auth/digest.h"
#include "pinbad/base/assert.h"

namespace pinbad::auth {
namespace {

constexpr long kDaySeconds = 24L * 60 * 60;

// Names the first cause in OpenSSL's queue of errors, and empties it.
std::unexpected<std::string> failure(std::string_view what) {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) {
    return std::unexpected(fmt::format("{}: {}", what, std::generic_category().message(ERR_GET_REASON(code))));
  }
  const char* reason = ERR_reason_error_string(code);
  return std::unexpected(fmt::format("{}: {}", what, reason != nullptr ? reason : "unknown error"));
}

TlsContext::Handle new_handle() {
  TlsContext::Handle handle(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX* context = handle.get()) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    // Connections last long, so resuming them is not worth a cache.
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    // Otherwise OpenSSL asks the terminal for the passphrase of an encrypted key.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  }
  return handle;
}

bool fill_certificate(X509* certificate, EVP_PKEY* key) {
  const auto* common_name = reinterpret_cast<const unsigned char*>("pinbad");
  X509_NAME* name = X509_get_subject_name(certificate);
  const auto serial = std::hash<std::string>{}(random_text(16)) >> 1U;
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -kDaySeconds) != nullptr &&  // For clocks that are behind.
         X509_gmtime_adj(X509_getm_notAfter(certificate), 3650 * kDaySeconds) != nullptr &&
         X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, common_name, -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1 && X509_set_pubkey(certificate, key) == 1 &&
         X509_sign(certificate, key, EVP_sha256()) > 0;
}

}  // namespace

TlsContext::TlsContext(Handle handle) : handle_(std::move(handle)), fingerprint_(kSha256Bytes, '\0') {
  PINBAD_ASSERT(SSL_CTX_get0_certificate(handle_.get()) != nullptr);
  X509_digest(SSL_CTX_get0_certificate(handle_.get()), EVP_sha256(),
              reinterpret_cast<unsigned char*>(fingerprint_.data()), nullptr);
}

TlsContext::Result TlsContext::from_files(const std::string& certificate_file, const std::string& key_file) {
  Handle handle = new_handle();
  if (!handle) return failure("cannot start TLS");
  if (SSL_CTX_use_certificate_chain_file(handle.get(), certificate_file.c_str()) != 1) {
    return failure(fmt::format("cannot read a PEM certificate from '{}'", certificate_file));
  }
  if (SSL_CTX_use_PrivateKey_file(handle.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(handle.get()) != 1) {
    return failure(fmt::format("cannot read from '{}' the unencrypted PEM key of the certificate '{}'", key_file,
                               certificate_file));
  }
  return std::make_shared<const TlsContext>(std::move(handle));
}

TlsContext::Result TlsContext::self_signed() {
  Handle handle = new_handle();
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                                                EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  if (!handle || !key || !certificate || !fill_certificate(certificate.get(), key.get()) ||
      SSL_CTX_use_certificate(handle.get(), certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(handle.get(), key.get()) != 1) {
    return failure("cannot make a TLS certificate");
  }
  return std::make_shared<const TlsContext>(std::move(handle));
}

}  // namespace pinbad::auth
