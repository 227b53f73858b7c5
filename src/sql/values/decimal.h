#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pinbad/sql/value.h"

// Exact arithmetic. A result of more than kDigits loses digits after the point; if that is not enough, it throws Error.
namespace pinbad::sql::decimal {

inline constexpr int kDigits = 33;
inline constexpr int kScaleMax = 30;
inline constexpr int kDivisionDigits = 4;  // That a quotient shows beyond those of its dividend.

enum class Rounding : std::uint8_t { nearest, toward_zero, down, up };  // `nearest` takes halves away from zero.

[[nodiscard]] Int128 power_of_ten(int exponent);  // Requires 0 to 38.

// Leaves at most `scale` digits after the point. A negative scale clears digits before it.
[[nodiscard]] Decimal round(Decimal number, int scale, Rounding rounding = Rounding::nearest);

[[nodiscard]] Decimal add(Decimal a, Decimal b);
[[nodiscard]] Decimal multiply(Decimal a, Decimal b);
// These two require a divisor that is not zero. Like MySQL's, a quotient holds more digits than it shows, so that
// 1 / 3 * 3 shows as 1.0000.
[[nodiscard]] Decimal divide(Decimal a, Decimal b, int digits_shown = 0);
[[nodiscard]] Decimal remainder(Decimal a, Decimal b);
[[nodiscard]] int compare(Decimal a, Decimal b);

// Reads what numeric_prefix() gives. A number too large becomes the largest.
[[nodiscard]] Decimal parse(std::string_view number);
[[nodiscard]] Decimal from_real(double number);
[[nodiscard]] double to_real(Decimal number);

// With exactly `scale` digits after the point.
void append(Decimal number, int scale, std::string& out);

}  // namespace pinbad::sql::decimal
