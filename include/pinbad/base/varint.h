#pragma once

#include <cstddef>
#include <cstdint>

// Base-128 integers in buffers that this program wrote itself: nothing here checks bounds.
namespace pinbad {

template <typename Unsigned>
inline constexpr std::size_t kVarintBytesMax = (sizeof(Unsigned) * 8 + 6) / 7;

// Returns the end of what it wrote.
template <typename Unsigned>
constexpr char* put_varint(char* out, Unsigned value) {
  for (; value >= 0x80; value >>= 7U) *out++ = static_cast<char>(value | 0x80U);
  *out++ = static_cast<char>(value);
  return out;
}

template <typename Unsigned = std::uint64_t>
Unsigned take_varint(const char*& in) {
  Unsigned value = static_cast<unsigned char>(*in++);
  if (value < 0x80) [[likely]] {
    return value;
  }
  value &= 0x7FU;
  for (unsigned shift = 7;; shift += 7) {
    const auto byte = static_cast<unsigned char>(*in++);
    value |= static_cast<Unsigned>(byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
}

}  // namespace pinbad
