#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace pinbad::auth {

inline constexpr std::size_t kSha1Bytes = 20;
inline constexpr std::size_t kSha256Bytes = 32;

// Of the parts joined, as raw bytes.
[[nodiscard]] std::string sha1(std::initializer_list<std::string_view> parts);
[[nodiscard]] std::string sha256(std::initializer_list<std::string_view> parts);

[[nodiscard]] std::string to_hex(std::string_view bytes);  // In upper case.
[[nodiscard]] std::optional<std::string> from_hex(std::string_view text);

// Unpredictable printable ASCII.
[[nodiscard]] std::string random_text(std::size_t length);

}  // namespace pinbad::auth
