#include "pinbad/base/text.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <boost/locale/utf.hpp>
#include <fmt/format.h>

namespace pinbad {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;

// Debian builds abseil with a string_view of its own.
absl::string_view to_abseil(std::string_view text) { return {text.data(), text.size()}; }

// Levenshtein distance, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (absl::ascii_tolower(c) == absl::ascii_tolower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::size_t utf8_character_bytes(std::string_view text) {
  const char* end = text.begin();
  return boost::locale::utf::is_valid_codepoint(Utf8::decode(end, text.end())) ? end - text.begin() : 0;
}

bool is_utf8(std::string_view text) {
  while (const std::size_t bytes = utf8_character_bytes(text)) text.remove_prefix(bytes);
  return text.empty();
}

void append_escaped_byte(char byte, std::string& out) {
  out += fmt::format("\\x{:02X}", static_cast<unsigned char>(byte));
}

void append_as_utf8(std::string_view text, std::string& out) {
  while (!text.empty()) {
    const std::size_t bytes = utf8_character_bytes(text);
    if (bytes == 0) append_escaped_byte(text[0], out);
    out += text.substr(0, bytes);
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
}

std::string as_utf8(std::string_view text) {
  if (is_utf8(text)) return std::string(text);
  std::string valid;
  append_as_utf8(text, valid);
  return valid;
}

char32_t take_multibyte_character(std::string_view& text) {
  const char* end = text.begin();
  const char32_t character = Utf8::decode(end, text.end());
  text.remove_prefix(end - text.begin());
  return character;
}

void append_character(char32_t code_point, std::string& out) { Utf8::encode(code_point, std::back_inserter(out)); }

std::size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

std::size_t offset_of_character(std::string_view text, std::uint64_t index) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!continues_character(text[at]) && index-- == 0) return at;
  }
  return text.size();
}

std::string to_lower(std::string_view text) { return absl::AsciiStrToLower(to_abseil(text)); }
std::string to_upper(std::string_view text) { return absl::AsciiStrToUpper(to_abseil(text)); }

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(to_abseil(a), to_abseil(b));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (const auto piece : std::views::split(text, separator)) pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

std::string_view trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(to_abseil(text));
  return {trimmed.data(), trimmed.size()};
}

std::optional<std::string> nearest_name(std::string_view name, std::span<const std::string> candidates) {
  constexpr std::size_t kNameBytesMax = 256;  // Bounds the quadratic comparison.
  if (name.size() > kNameBytesMax) return std::nullopt;
  std::optional<std::string> nearest;
  std::size_t distance_to_beat = name.size() / 2 + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kNameBytesMax) continue;
    const std::size_t distance = edit_distance(name, candidate);
    if (distance < distance_to_beat) {
      distance_to_beat = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace pinbad
