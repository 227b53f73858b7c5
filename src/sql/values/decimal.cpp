#include "sql/values/decimal.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "pinbad/base/assert.h"
#include "pinbad/sql/error.h"

namespace pinbad::sql::decimal {
namespace {

constexpr int kWorkingDigits = 37;  // Two such numbers still add up within 128 bits.

constexpr auto kPowers = [] {
  std::array<Int128, 39> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

Int128 magnitude(Int128 digits) { return digits < 0 ? -digits : digits; }

int digit_count(Int128 digits) {
  return static_cast<int>(std::ranges::upper_bound(kPowers, magnitude(digits)) - kPowers.begin());
}

[[noreturn]] void overflow() {
  throw Error(ErrorCode::out_of_range, "DECIMAL value is out of range: it has more than 33 digits");
}

Decimal fit(Decimal number) {
  while (magnitude(number.digits) >= kPowers[kDigits] || number.scale > kScaleMax) {
    const int excess = std::max(digit_count(number.digits) - kDigits, number.scale - kScaleMax);
    if (excess > number.scale) overflow();
    number = round(number, number.scale - excess);
  }
  return number;
}

// Gives both the same scale: the finer one, if there is room for it.
void align(Decimal& a, Decimal& b) {
  if (a.scale == b.scale) return;
  Decimal& coarse = a.scale < b.scale ? a : b;
  Decimal& fine = a.scale < b.scale ? b : a;
  const int shift = std::min(fine.scale - coarse.scale, kWorkingDigits - digit_count(coarse.digits));
  coarse = {coarse.digits * kPowers[shift], coarse.scale + shift};
  fine = round(fine, coarse.scale);
}

}  // namespace

Int128 power_of_ten(int exponent) { return kPowers.at(exponent); }

Decimal round(Decimal number, int scale, Rounding rounding) {
  if (scale >= number.scale) return number;
  const Int128 unit = kPowers[std::min(number.scale - scale, 38)];
  Int128 kept = number.digits / unit;
  const Int128 lost = number.digits - kept * unit;
  if (rounding == Rounding::nearest && magnitude(lost) >= unit / 2) kept += lost < 0 ? -1 : 1;
  if (rounding == Rounding::down && lost < 0) --kept;
  if (rounding == Rounding::up && lost > 0) ++kept;
  if (scale >= 0 || kept == 0) return {kept, std::max(scale, 0)};
  if (digit_count(kept) - scale > kDigits) overflow();
  return {kept * kPowers[-scale], 0};
}

Decimal add(Decimal a, Decimal b) {
  align(a, b);
  return fit({a.digits + b.digits, a.scale});
}

Decimal multiply(Decimal a, Decimal b) {
  while (digit_count(a.digits) + digit_count(b.digits) > kWorkingDigits + 1) {
    Decimal& shortened = b.scale == 0 || (a.scale > 0 && magnitude(a.digits) > magnitude(b.digits)) ? a : b;
    if (shortened.scale == 0) overflow();
    shortened = round(shortened, shortened.scale - 1);
  }
  return fit({a.digits * b.digits, a.scale + b.scale});
}

Decimal divide(Decimal a, Decimal b, int digits_shown) {
  PINBAD_ASSERT(b.digits != 0);
  // MySQL counts the digits after the point in words of nine.
  const auto whole_words = [](int digits) { return (digits + 8) / 9 * 9; };
  const int wanted =
      std::min(kScaleMax, std::max(whole_words(a.scale) + whole_words(b.scale),
                                   whole_words(std::max(a.scale + b.scale + kDivisionDigits, digits_shown))));
  Decimal quotient{a.digits / b.digits, a.scale - b.scale};
  Int128 rest = a.digits % b.digits;
  while (quotient.scale < wanted) {
    const int step = std::min({wanted - quotient.scale, kWorkingDigits - digit_count(b.digits),
                               kWorkingDigits - digit_count(quotient.digits)});
    if (step == 0) break;
    rest *= kPowers[step];
    quotient = {quotient.digits * kPowers[step] + rest / b.digits, quotient.scale + step};
    rest %= b.digits;
  }
  return fit(quotient);
}

Decimal remainder(Decimal a, Decimal b) {
  PINBAD_ASSERT(b.digits != 0);
  for (; a.scale < b.scale; ++a.scale) a.digits = a.digits % b.digits * 10;
  if (digit_count(b.digits) + a.scale - b.scale > kWorkingDigits) return a;
  return {a.digits % (b.digits * kPowers[a.scale - b.scale]), a.scale};
}

int compare(Decimal a, Decimal b) {
  align(a, b);
  return static_cast<int>(a.digits > b.digits) - static_cast<int>(a.digits < b.digits);
}

Decimal parse(std::string_view number) {
  const bool negative = number.starts_with('-');
  const std::size_t mark = std::min(number.find_first_of("eE"), number.size());
  Int128 digits = 0;
  std::int64_t scale = 0;
  bool after_point = false;
  for (const char c : number.substr(0, mark)) {
    after_point |= c == '.';
    if (c < '0' || c > '9') continue;
    const bool has_room = digits < kPowers[kWorkingDigits - 1];
    if (has_room) digits = digits * 10 + (c - '0');
    scale += static_cast<int>(after_point) - static_cast<int>(!has_room);
  }
  if (mark < number.size()) {
    std::int32_t exponent = number[mark + 1] == '-' ? INT32_MIN : INT32_MAX;  // Stays if it does not fit.
    std::from_chars(&number[mark + 1] + (number[mark + 1] == '+' ? 1 : 0), number.data() + number.size(), exponent);
    scale -= exponent;
  }
  if (digits == 0 || scale > 2 * kWorkingDigits)
    return {0, static_cast<int>(std::clamp<std::int64_t>(scale, 0, kScaleMax))};
  const Int128 largest = kPowers[kDigits] - 1;
  Decimal result{largest, 0};
  if (digit_count(digits) - scale <= kDigits) {
    result = scale < 0 ? Decimal{digits * kPowers[-scale], 0} : Decimal{digits, static_cast<int>(scale)};
    result = compare(result, {largest, 0}) > 0 ? Decimal{largest, 0} : fit(result);
  }
  return {negative ? -result.digits : result.digits, result.scale};
}

Decimal from_real(double number) {
  std::array<char, 32> text{};
  return parse({text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr});
}

double to_real(Decimal number) {
  // Both are exact doubles, so their quotient is correctly rounded.
  if (magnitude(number.digits) < Int128{1} << 53 && number.scale <= 18) {
    return static_cast<double>(static_cast<std::int64_t>(number.digits)) /
           static_cast<double>(static_cast<std::int64_t>(kPowers[number.scale]));
  }
  std::string text;
  append(number, number.scale, text);
  double real = 0;
  std::from_chars(text.data(), text.data() + text.size(), real);
  return real;
}

void append(Decimal number, int scale, std::string& out) {
  number = round(number, scale);
  fmt::format_to(std::back_inserter(out), "{}{:0{}}", number.digits < 0 ? "-" : "", magnitude(number.digits),
                 number.scale + 1);
  if (scale > 0) out.insert(out.size() - number.scale, 1, '.');
  out.append(scale - number.scale, '0');
}

}  // namespace pinbad::sql::decimal
