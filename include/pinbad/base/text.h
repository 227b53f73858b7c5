#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pinbad {

// Bytes in the well-formed UTF-8 character that `text` starts with; 0 if there is none.
[[nodiscard]] std::size_t utf8_character_bytes(std::string_view text);

[[nodiscard]] bool is_utf8(std::string_view text);

// Appends a byte as \xNN, which is how pinbad shows one that is not text.
void append_escaped_byte(char byte, std::string& out);

// `text` with each byte that is not part of a UTF-8 character escaped, so that different inputs stay apart.
void append_as_utf8(std::string_view text, std::string& out);
[[nodiscard]] std::string as_utf8(std::string_view text);

// Windows programs and some syslog senders begin UTF-8 with such a mark.
[[nodiscard]] std::string_view without_byte_order_mark(std::string_view text);

// Whether a byte of UTF-8 is one of those after a character's first.
[[nodiscard]] inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

// Takes the first character off `text`, which must be UTF-8 and not empty, and returns its code point.
[[nodiscard]] char32_t take_multibyte_character(std::string_view& text);
[[nodiscard]] inline char32_t take_character(std::string_view& text) {
  const auto byte = static_cast<unsigned char>(text[0]);
  if (byte >= 0x80) return take_multibyte_character(text);
  text.remove_prefix(1);
  return byte;
}

void append_character(char32_t code_point, std::string& out);
[[nodiscard]] std::size_t count_characters(std::string_view text);

// Where character number `index` starts, counting from 0; the text's size if it has no such character.
[[nodiscard]] std::size_t offset_of_character(std::string_view text, std::uint64_t index);

// The longest prefix of at most `bytes_max` bytes that does not end inside a character. Requires valid UTF-8.
[[nodiscard]] inline std::string_view cut_utf8(std::string_view text, std::size_t bytes_max) {
  if (text.size() <= bytes_max) return text;
  while (bytes_max > 0 && continues_character(text[bytes_max])) --bytes_max;
  return text.substr(0, bytes_max);
}

// These three know the case of ASCII letters only, which suits keywords and setting names.
[[nodiscard]] std::string to_lower(std::string_view text);
[[nodiscard]] std::string to_upper(std::string_view text);
[[nodiscard]] bool equals_ignoring_case(std::string_view a, std::string_view b);

// The pieces between separators, empty ones included. Empty text has no pieces.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);

// Without ASCII white space at either end.
[[nodiscard]] std::string_view trim(std::string_view text);

// The candidate that `name` is most likely a misspelling of, if any is close.
[[nodiscard]] std::optional<std::string> nearest_name(std::string_view name, std::span<const std::string> candidates);

}  // namespace pinbad
