#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include <boost/endian/conversion.hpp>

#include "pinbad/report/chunk.h"

// How a chunk stores an amount: in 1 to 7 bytes whose low 3 bits give their number, or as a marker and all 16 bytes.
// It is as small as a varint, but needs no branch on its length, which the processor would often guess wrong.
namespace pinbad::report::packed_amount {

inline constexpr std::size_t kBytesMax = 1 + sizeof(Amount);
inline constexpr std::size_t kPadding = sizeof(std::uint64_t);  // take() may load this far past the last amount.
inline constexpr unsigned kLengthBits = 3;

// Needs kBytesMax of room. Returns the end of the amount.
template <typename Unsigned>
char* put(char* out, Unsigned amount) {
  if (amount >> (56 - kLengthBits) != 0) [[unlikely]] {
    const Amount wide = amount;
    *out = 0;
    std::memcpy(out + 1, &wide, sizeof wide);
    return out + kBytesMax;
  }
  const std::uint64_t shifted = static_cast<std::uint64_t>(amount) << kLengthBits;
  const auto length = static_cast<unsigned>(std::bit_width(shifted | 1U) + 7) / 8;
  boost::endian::store_little_u64(reinterpret_cast<unsigned char*>(out), shifted | length);
  return out + length;
}

inline Amount take(const char*& in) {
  const std::uint64_t word = boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(in));
  const unsigned length = word % (1U << kLengthBits);
  if (length == 0) [[unlikely]] {
    Amount wide = 0;
    std::memcpy(&wide, in + 1, sizeof wide);
    in += kBytesMax;
    return wide;
  }
  in += length;
  return (word & ((std::uint64_t{1} << 8 * length) - 1)) >> kLengthBits;
}

}  // namespace pinbad::report::packed_amount
