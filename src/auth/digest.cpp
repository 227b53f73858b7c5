#include "mysql/digest.h"

#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <openssl/evp.h>

namespace pinbad::mysql {
namespace {

std::string digest(const EVP_MD* algorithm, std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string out(static_cast<std::size_t>(EVP_MD_get_size(algorithm)), '\0');
  bool ok = context && EVP_DigestInit_ex(context.get(), algorithm, nullptr) == 1;
  for (const std::string_view part : parts) ok = ok && EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  ok = ok && EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(out.data()), nullptr) == 1;
  if (!ok) throw std::runtime_error("OpenSSL cannot compute a digest");
  return out;
}

}  // namespace

std::string sha1(std::initializer_list<std::string_view> parts) { return digest(EVP_sha1(), parts); }

std::string sha256(std::initializer_list<std::string_view> parts) { return digest(EVP_sha256(), parts); }

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string text;
  for (const char c : bytes) {
    text += kDigits[static_cast<unsigned char>(c) >> 4U];
    text += kDigits[static_cast<unsigned char>(c) & 0xFU];
  }
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    unsigned char byte = 0;
    if (std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string random_text(std::size_t length) {
  std::string text(length, '\0');
  // Not OpenSSL's generator: starting that costs megabytes which a server with no passwords or TLS can do without.
  if (getentropy(text.data(), length) != 0) throw std::system_error(errno, std::generic_category(), "getentropy");
  for (char& c : text) c = static_cast<char>('0' + (static_cast<unsigned char>(c) & 0x3FU));
  return text;
}

}  // namespace pinbad::mysql
