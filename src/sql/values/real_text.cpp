// Spelling doubles is the largest part of a large result. For those of ordinary size, exact 128-bit arithmetic with no
// branch on the digits takes 23 ns a number, where std::to_chars takes 60 and fmt 52 (g++ 12 -O2, AMD EPYC). Either
// would make `SELECT *` of a large report take about half as long again. A test holds the digits equal to
// std::to_chars'.

#include "pinbad/sql/real_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace pinbad::sql {
namespace {

// Below a power of two, doubles are twice as close. From here on, that never changes the digits.
bool is_ordinary(double number) { return number >= 1e-7 && number < 1e15; }

constexpr auto kPowersOfFive = [] {
  std::array<std::uint64_t, 24> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 5 * powers[i - 1];
  return powers;
}();

// The four digits of each number below 10^4, one in each byte, with the first in the lowest.
constexpr auto kFourDigits = [] {
  std::array<std::uint32_t, 10'000> table{};
  for (std::uint32_t n = 0; n < table.size(); ++n) {
    table[n] = n / 1000 | n / 100 % 10 << 8U | n / 10 % 10 << 16U | n % 10 << 24U;
  }
  return table;
}();

// digits / 10^decimals, with 16 or 17 digits, of which as many as possible are trailing zeros.
struct Shortest {
  std::uint64_t digits;
  int decimals;
};

// Scales the number by the power of ten that puts its neighbours 1 to 10 units away. Whatever is under half as far
// reads back as the number: that is one multiple of ten or none, and in any case the nearest whole unit.
Shortest shortest(double ordinary) {
  constexpr std::uint64_t kLeadingBit = std::uint64_t{1} << 52U;
  const auto bits = std::bit_cast<std::uint64_t>(ordinary);
  const auto binary_places = static_cast<unsigned>(1075 - (bits >> 52U));
  const unsigned decimals = (binary_places * 1233 >> 12U) + 1;  // 1233 / 2^12 is about log10(2).

  // `spacing`, `scaled` and all that is compared with them count 2^-shift of a unit.
  const unsigned shift = (binary_places - decimals) % 64;
  const std::uint64_t unit = std::uint64_t{1} << shift;
  const std::uint64_t spacing = kPowersOfFive[decimals];
  const __uint128_t scaled = __uint128_t{bits % kLeadingBit + kLeadingBit} * spacing;
  const auto whole = static_cast<std::uint64_t>(scaled >> shift);
  const std::uint64_t fraction = static_cast<std::uint64_t>(scaled) & (unit - 1);

  const std::uint64_t past_ten = (whole % 10 << shift) + fraction;
  const bool goes_down = 2 * past_ten < spacing;
  const bool goes_up = 2 * (10 * unit - past_ten) < spacing;
  const std::uint64_t ten = (whole / 10 + (goes_up ? 1 : 0)) * 10;
  const std::uint64_t nearest = whole + (2 * fraction + whole % 2 > unit ? 1 : 0);  // Ties go to the even one.
  const std::uint64_t takes_ten = -static_cast<std::uint64_t>(goes_down != goes_up);
  return {(ten & takes_ten) | (nearest & ~takes_ten), static_cast<int>(decimals)};
}

std::uint64_t eight_digits(std::uint32_t number) {
  return kFourDigits[number / 10'000] | std::uint64_t{kFourDigits[number % 10'000]} << 32U;
}

// Without the trailing zeros.
int digits_in_use(std::uint64_t digits) { return static_cast<int>(std::bit_width(digits << 1U | 1U) + 6) / 8; }

void put_digits(std::uint64_t digits, char* out) {
  if constexpr (std::endian::native == std::endian::big) digits = std::byteswap(digits);
  digits |= 0x3030'3030'3030'3030U;
  std::memcpy(out, &digits, sizeof digits);
}

// Writes 17 digits, and then ends the text before their trailing zeros.
char* put_ordinary(Shortest number, char* out) {
  constexpr std::uint64_t kEight = 100'000'000;
  auto [digits, decimals] = number;
  const std::uint64_t lacking = (digits - kEight * kEight) >> 63U;
  digits *= 1 + 9 * lacking;
  const int point = 17 - decimals - static_cast<int>(lacking);

  const std::uint64_t first = digits / (kEight * kEight);
  const std::uint64_t high = eight_digits(static_cast<std::uint32_t>(digits / kEight - first * kEight));
  const std::uint64_t low = eight_digits(static_cast<std::uint32_t>(digits % kEight));
  const int count = 1 + digits_in_use(low) + digits_in_use(high | static_cast<std::uint64_t>(low != 0) << 56U);

  if (point <= 0) {
    std::ranges::copy(std::to_array("0.0000000000000"), out);
    out += 2 - point;
  }
  *out = static_cast<char>('0' + first);
  put_digits(high, out + 1);
  put_digits(low, out + 9);
  if (point <= 0) return out + count;

  const __uint128_t rest = (__uint128_t{low} << 64U | high) >> 8 * (point - 1);
  out[point] = '.';
  put_digits(static_cast<std::uint64_t>(rest), out + point + 1);
  put_digits(static_cast<std::uint64_t>(rest >> 64U), out + point + 9);
  return out + (count > point ? count + 1 : point);
}

[[gnu::noinline]] char* put_any(double number, char* out) {
  if (number == 0) return std::ranges::copy(std::string_view("0"), out).out;
  const double size = std::abs(number);
  const bool is_plain = size >= 1e-15 && (size < 1e15 || size != std::trunc(size));
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  return std::remove(out, std::to_chars(out, out + kRealTextRoom - 1, number, format).ptr, '+');
}

}  // namespace

// In two loops, the processor can work on several numbers at once.
[[gnu::flatten]] char* put_reals(std::span<const double> numbers, char* out) {
  std::array<Shortest, kRealsAtOnceMax> found;  // NOLINT(*-member-init): filled as far as it is read.
  for (std::size_t i = 0; i < numbers.size(); ++i)
    found[i] = is_ordinary(numbers[i]) ? shortest(numbers[i]) : Shortest{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    char* const end = found[i].digits != 0 ? put_ordinary(found[i], out + 1) : put_any(numbers[i], out + 1);
    *out = static_cast<char>(end - out - 1);
    out = end;
  }
  return out;
}

}  // namespace pinbad::sql
