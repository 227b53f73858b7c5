#pragma once

#include "pinbad/auth/accounts.h"
#include "pinbad/auth/digest.h"

namespace pinbad::auth::test {

// What a client answers to `nonce`.
inline std::string scramble(AuthMethod method, std::string_view password, std::string_view nonce) {
  if (password.empty()) return {};
  const bool native = method == AuthMethod::native_password;
  std::string out = native ? sha1({password}) : sha256({password});
  const std::string mask = native ? sha1({nonce, sha1({out})}) : sha256({sha256({out}), nonce});
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<char>(out[i] ^ mask[i]);
  return out;
}

}  // namespace pinbad::auth::test
