#pragma once

// The payloads of packets, other than rows and parameters. What is parsed points into the payload.

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "mysql/protocol/charset.h"
#include "mysql/protocol/protocol.h"
#include "pinbad/auth/accounts.h"
#include "pinbad/sql/session.h"

namespace pinbad::mysql {

[[nodiscard]] std::string_view plugin_name(auth::AuthMethod method);
[[nodiscard]] std::optional<auth::AuthMethod> method_of_plugin(std::string_view name);

struct Greeting {
  std::uint32_t connection_id;
  std::uint32_t capabilities;
  std::string_view nonce;  // kNonceBytes long.
  auth::AuthMethod method;
};

// A handshake response, or the body of COM_CHANGE_USER.
struct LoginRequest {
  std::uint32_t capabilities = 0;  // Those that both sides have.
  std::uint16_t collation = 0;     // 0 if not given.
  bool asks_for_compression = false;
  bool starts_tls = false;  // If so, the fields below will come in a second, encrypted request.
  std::string_view user;
  std::string_view scramble;
  std::string_view database;
  std::string_view plugin;  // Empty if the client knows no plugins.
};

struct Completion {
  std::uint64_t affected_rows = 0;
  std::uint16_t status = 0;
  std::uint16_t warnings = 0;
};

[[nodiscard]] std::expected<LoginRequest, sql::Error> parse_handshake_response(std::string_view payload,
                                                                               std::uint32_t offered);
[[nodiscard]] std::expected<LoginRequest, sql::Error> parse_change_user(std::string_view body,
                                                                        std::uint32_t capabilities);

[[nodiscard]] std::string greeting_message(const Greeting& greeting);
[[nodiscard]] std::string auth_switch_message(auth::AuthMethod method, std::string_view nonce);
inline constexpr std::string_view kFastAuthSuccessMessage = "\x01\x03";

[[nodiscard]] std::string ok_message(const Completion& completion, std::string_view info = {});
[[nodiscard]] std::string eof_message(const Completion& completion);
[[nodiscard]] std::string error_message(const sql::Error& error, Charset charset);

// The whole frame that takes the greeting's place when a client is turned away.
[[nodiscard]] std::string refusal_frame(const sql::Error& error);

[[nodiscard]] std::string prepared_message(std::uint32_t statement_id, std::uint16_t columns, std::uint16_t parameters);
void append_column_definition(const sql::ResultColumn& column, Charset charset, std::string& out);

// Some clients compress although that was not offered, and others ask for it and then do not. These two serve to tell
// which from the first command, and to refuse it in the form that such a client waits for.
[[nodiscard]] bool is_compressed(std::string_view payload);
[[nodiscard]] std::string compressed_reply_frame(std::string_view payload);

}  // namespace pinbad::mysql
