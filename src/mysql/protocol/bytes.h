#pragma once

// The protocol's basic types. Integers are little-endian.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace pinbad::mysql {

inline constexpr std::uint64_t kOneByteLengthMax = 250;

template <std::size_t Bytes>
void append_integer(std::uint64_t number, std::string& out) {
  std::array<char, Bytes> bytes;
  for (std::size_t i = 0; i < Bytes; ++i) bytes[i] = static_cast<char>(number >> (8 * i));
  out.append(bytes.data(), Bytes);
}

// A "length-encoded integer".
inline void append_length(std::uint64_t number, std::string& out) {
  if (number <= kOneByteLengthMax) {
    out += static_cast<char>(number);
  } else if (number <= 0xFFFF) {
    out += '\xFC';
    append_integer<2>(number, out);
  } else if (number <= 0xFFFFFF) {
    out += '\xFD';
    append_integer<3>(number, out);
  } else {
    out += '\xFE';
    append_integer<8>(number, out);
  }
}

inline void append_counted(std::string_view text, std::string& out) {
  append_length(text.size(), out);
  out += text;
}

inline void append_terminated(std::string_view text, std::string& out) {
  out += text;
  out += '\0';
}

// Takes values from the front of a payload. A read past the end gives zero or nothing and sets failed(), so a parser
// checks once, at its end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  std::string_view bytes(std::uint64_t count) {
    if (count > rest_.size()) return fail();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest() { return bytes(rest_.size()); }

  std::uint64_t integer(std::size_t width) {
    std::uint64_t number = 0;
    std::size_t shift = 0;
    for (const char byte : bytes(width)) {
      number |= std::uint64_t{static_cast<unsigned char>(byte)} << shift;
      shift += 8;
    }
    return number;
  }

  std::uint64_t length() {
    const std::uint64_t first = integer(1);
    if (first <= kOneByteLengthMax) return first;
    if (first == 0xFC) return integer(2);
    if (first == 0xFD) return integer(3);
    if (first == 0xFE) return integer(8);
    return fail().size();
  }

  std::string_view counted() { return bytes(length()); }

  std::string_view terminated() {
    const std::string_view text = bytes(rest_.find('\0'));
    bytes(1);
    return text;
  }

  // For a string that ends a packet: clients may leave out its terminator, or all of it.
  std::string_view terminated_or_rest() { return rest_.contains('\0') ? terminated() : rest(); }

 private:
  std::string_view fail() {
    failed_ = true;
    rest_ = {};
    return {};
  }

  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace pinbad::mysql
