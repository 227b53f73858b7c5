#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/base/log.h"

namespace pinbad::daemon {

using SettingValue = std::variant<std::int64_t, std::string>;

// Reads text into a variable, and shows the variable. The variable must outlive it.
struct Converter {
  std::string_view syntax;  // Such as "SIZE". Empty for a switch, which needs no value.
  std::string range;        // For the manual; may be empty.
  // Throws Failure. Returns a warning, or empty text.
  std::function<std::string(std::string_view)> set;
  std::function<SettingValue()> get;
  bool repeats = false;  // Values add up, and an empty one drops those before it.
};

inline constexpr std::int64_t kInt32Max = std::numeric_limits<std::int32_t>::max();

struct Range {
  std::int64_t min = 1;
  std::int64_t max = kInt32Max;
  bool clamps = false;  // A value outside is moved into it with a warning, not refused.
};

// The range of a variable of the Pinba plugins.
[[nodiscard]] constexpr Range clamped(std::int64_t min, std::int64_t max = kInt32Max) { return {min, max, true}; }

// Such as "512M": the largest unit that gives a whole number.
[[nodiscard]] std::string size_text(std::int64_t bytes);
[[nodiscard]] std::string to_text(const SettingValue& value);

// A whole number, with an optional K, M, G or T for a power of 1,024.
[[nodiscard]] Converter number_converter(std::string_view syntax, Range range, std::function<void(std::int64_t)> store,
                                         std::function<SettingValue()> load);

template <std::integral T>
[[nodiscard]] Converter number(T& target, Range range = {}, std::string_view syntax = "N") {
  return number_converter(
      syntax, range, [&target](std::int64_t value) { target = static_cast<T>(value); },
      [&target] { return static_cast<std::int64_t>(target); });
}

[[nodiscard]] Converter real(double& target, double min, double max);
[[nodiscard]] Converter bytes(std::size_t& target, std::int64_t min, std::int64_t max = std::int64_t{1} << 44U);
[[nodiscard]] Converter port(std::uint16_t& target);
[[nodiscard]] Converter port_or_off(std::uint16_t& target);  // "off" is 0.
[[nodiscard]] Converter microseconds(Duration& target, Range range);

// Seconds, or a number with ms, s, m, h or d. If the range starts at 0, it is any time from 1 ms; else whole seconds.
[[nodiscard]] Converter seconds(Duration& target, Range range = {.min = 0});

[[nodiscard]] Converter on_off(bool& target);

// A name, or the Pinba engine's bit mask.
[[nodiscard]] Converter log_level(LogLevel& target);

// `check` throws Failure.
using Check = std::function<void(std::string_view)>;
[[nodiscard]] Converter text(std::string& target, std::string_view syntax, Check check = {});
[[nodiscard]] Converter comma_list(std::vector<std::string>& target, std::string_view syntax);
[[nodiscard]] Converter number_list(std::vector<double>& target, std::string_view syntax);

// Each line of each value is added.
[[nodiscard]] Converter repeated(std::vector<std::string>& target, std::string_view syntax, Check check);

}  // namespace pinbad::daemon
