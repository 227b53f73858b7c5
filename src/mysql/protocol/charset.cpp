#include "mysql/protocol/charset.h"

#include <algorithm>
#include <array>

#include "pinbad/base/quoted_text.h"
#include "pinbad/base/text.h"

namespace pinbad::mysql {
namespace {

// What latin1 has at 0x80 to 0x9F. Its other bytes are their own code points.
constexpr std::u32string_view kLatin1Extras =
    U"\x20AC\x0081\x201A\x0192\x201E\x2026\x2020\x2021\x02C6\x2030\x0160\x2039\x0152\x008D\x017D\x008F"
    U"\x0090\x2018\x2019\x201C\x201D\x2022\x2013\x2014\x02DC\x2122\x0161\x203A\x0153\x009D\x017E\x0178";

bool is_ascii(std::string_view text) {
  unsigned all = 0;
  for (const char c : text) all |= static_cast<unsigned char>(c);
  return all < 0x80;
}

char to_latin1(char32_t point) {
  if (point >= 0xA0 && point <= 0xFF) return static_cast<char>(point);
  const std::size_t index = kLatin1Extras.find(point);
  return index == std::u32string_view::npos ? '?' : static_cast<char>(0x80 + index);
}

}  // namespace

CharsetInfo describe(Charset charset) {
  constexpr std::array<CharsetInfo, 4> kCharsets{
      {{"utf8mb4", 45, 4}, {"utf8mb3", 33, 3}, {"latin1", 8, 1}, {"ascii", 11, 1}}};
  return kCharsets[static_cast<std::size_t>(charset)];
}

Charset charset_named(std::string_view name) {
  if (name == "utf8mb3" || name == "utf8") return Charset::utf8mb3;
  if (name == "latin1") return Charset::latin1;
  return name == "ascii" ? Charset::ascii : Charset::utf8mb4;
}

Charset charset_of_collation(std::uint16_t collation) {
  const auto among = [&](std::initializer_list<int> ids) { return std::ranges::find(ids, collation) != ids.end(); };
  if (among({5, 8, 15, 31, 47, 48, 49, 94})) return Charset::latin1;
  if (among({33, 76, 83, 223}) || (collation >= 192 && collation <= 215)) return Charset::utf8mb3;
  return among({11, 65}) ? Charset::ascii : Charset::utf8mb4;
}

void append_encoded(std::string_view text, Charset charset, std::string& out) {
  if (charset == Charset::utf8mb4 || is_ascii(text)) {
    out += text;
    return;
  }
  while (!text.empty()) {
    const char32_t point = take_character(text);
    if (point < 0x80 || (charset == Charset::utf8mb3 && point <= 0xFFFF)) {
      append_character(point, out);
    } else {
      out += charset == Charset::latin1 ? to_latin1(point) : '?';
    }
  }
}

std::size_t encoded_size(std::string_view text, Charset charset) {
  if (charset == Charset::utf8mb4 || is_ascii(text)) return text.size();
  if (charset != Charset::utf8mb3) return count_characters(text);
  // Each character of four bytes becomes one '?'.
  return text.size() - 3 * std::ranges::count_if(text, [](unsigned char byte) { return byte >= 0xF0; });
}

std::string_view decode(std::string_view bytes, Charset charset, std::string& storage) {
  if (is_ascii(bytes) || (charset != Charset::latin1 && is_utf8(bytes))) return bytes;
  if (charset != Charset::latin1) return storage = as_utf8(bytes);
  storage.clear();
  for (const unsigned char byte : bytes)
    append_character(byte >= 0x80 && byte < 0xA0 ? kLatin1Extras[byte - 0x80] : byte, storage);
  return storage;
}

std::string_view decode_statement(std::string_view bytes, Charset charset, std::string& storage) {
  if (charset == Charset::latin1 || is_ascii(bytes) || is_utf8(bytes)) return decode(bytes, charset, storage);
  storage.clear();
  append_as_quoted_utf8(bytes, storage);
  return storage;
}

}  // namespace pinbad::mysql
