// Spelling doubles is most of the work in a large result. Dragonbox and the layout here, which has few branches, take
// half the time of std::to_chars.

#include <dragonbox/dragonbox.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "pinbad/sql/value.h"

namespace pinbad::sql {
namespace {

// The four digits of each number below 10^4, one in each byte, with the first in the lowest.
constexpr auto kFourDigits = [] {
  std::array<std::uint32_t, 10'000> table{};
  for (std::uint32_t n = 0; n < table.size(); ++n)
    table[n] = n / 1000 | n / 100 % 10 << 8U | n / 10 % 10 << 16U | n % 10 << 24U;
  return table;
}();

std::uint64_t eight_digits(std::uint32_t number) {
  return kFourDigits[number / 10'000] | std::uint64_t{kFourDigits[number % 10'000]} << 32U;
}

// Without the trailing zeros.
int digits_in_use(std::uint64_t digits) { return static_cast<int>(std::bit_width(digits << 1U | 1U) + 6) / 8; }

// Sixteen digits, as kFourDigits lays them out.
void put_digits(__uint128_t digits, char* out) {
  for (const auto half : {static_cast<std::uint64_t>(digits), static_cast<std::uint64_t>(digits >> 64U)}) {
    const std::uint64_t text =
        (std::endian::native == std::endian::little ? half : std::byteswap(half)) | 0x3030'3030'3030'3030U;
    std::memcpy(std::exchange(out, out + sizeof text), &text, sizeof text);
  }
}

// Requires a size from 10^-15 to below 10^16. Writes all 17 digits, and then ends the text before the trailing zeros.
char* put_plain(double size, char* out) {
  namespace dragonbox = jkj::dragonbox;
  constexpr std::uint64_t kEight = 100'000'000;
  auto [significand, exponent] =
      dragonbox::to_decimal(size, dragonbox::policy::sign::ignore, dragonbox::policy::trailing_zero::ignore);
  // With its trailing zeros, it has 15 to 17 digits.
  const std::size_t missing = ((significand - kEight * kEight) >> 63U) + ((significand - kEight * kEight / 10) >> 63U);
  static constexpr std::array<std::uint64_t, 3> kScales{1, 10, 100};
  significand *= kScales[missing];
  const int point = 17 + exponent - static_cast<int>(missing);

  const std::uint64_t first = significand / (kEight * kEight);
  const std::uint64_t high = eight_digits(static_cast<std::uint32_t>(significand / kEight - first * kEight));
  const std::uint64_t low = eight_digits(static_cast<std::uint32_t>(significand % kEight));
  const __uint128_t rest = __uint128_t{low} << 64U | high;
  const int count = 1 + digits_in_use(low) + digits_in_use(high | std::uint64_t{low != 0} << 56U);

  if (point <= 0) {
    std::memcpy(out, "0.00000000000000", 16);  // NOLINT(bugprone-not-null-terminated-result)
    out += 2 - point;
  }
  *out = static_cast<char>('0' + first);
  put_digits(rest, out + 1);
  if (point <= 0) return out + count;
  out[point] = '.';
  put_digits(rest >> 8 * (point - 1), out + point + 1);
  return out + (count > point ? count + 1 : point);
}

char* put_scientific(double size, char* out) {
  char* end = std::to_chars(out, out + kRealTextRoom - 1, size, std::chars_format::scientific).ptr;
  return std::remove(out, end, '+');
}

}  // namespace

[[gnu::flatten]] char* put_real(double number, char* out) {
  *out = number == 0 ? '0' : '-';
  if (number == 0) return out + 1;
  out += number < 0 ? 1 : 0;
  const double size = std::abs(number);
  const bool is_plain = size >= 1e-15 && (size < 1e15 || size != std::trunc(size));
  return is_plain ? put_plain(size, out) : put_scientific(size, out);
}

}  // namespace pinbad::sql
