#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

// Taking a line apart from its front, without copying.
namespace pinbad::ingest {

[[nodiscard]] inline bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

// The decimal number that is all of `text`, if it is one. One that no double can hold gives infinity.
[[nodiscard]] inline std::optional<double> to_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const char* const end = text.data() + text.size();
  // Half of a line's numbers are whole, and those take a fifth of the time to read.
  if (std::uint32_t whole = 0; std::from_chars(text.data(), end, whole) == std::from_chars_result{end, {}})
    return whole;
  double number = std::numeric_limits<double>::infinity();
  if (text.empty() || std::from_chars(text.data(), end, number).ptr != end) return std::nullopt;
  return number;
}

// Removes and gives what comes before the first `separator`, or all of `text`. The separator is removed too.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// The same, but passes over separators in double quotes, where a backslash escapes the next byte.
inline std::string_view take_until_unquoted(std::string_view& text, char separator) {
  std::size_t end = 0;
  for (bool quoted = false; end < text.size() && (quoted || text[end] != separator); ++end) {
    if (text[end] == '"') quoted = !quoted;
    if (text[end] == '\\' && quoted) ++end;
  }
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return taken;
}

// Removes `prefix` if `text` starts with it, and says whether it did.
inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace pinbad::ingest
