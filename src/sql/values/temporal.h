#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "pinbad/base/clock.h"
#include "pinbad/sql/value.h"

// Dates and times are counts of microseconds: see Value::civil_micros().
namespace pinbad::sql::temporal {

inline constexpr std::int64_t kSecond = Duration(std::chrono::seconds(1)).count();
inline constexpr std::int64_t kMinute = 60 * kSecond;
inline constexpr std::int64_t kHour = 60 * kMinute;
inline constexpr std::int64_t kDay = 24 * kHour;
inline constexpr std::int64_t kFirst = -719'528 * kDay;      // 0000-01-01
inline constexpr std::int64_t kLast = 2'932'897 * kDay - 1;  // The end of 9999.
inline constexpr std::int64_t kTimeMax = 839 * kHour - 1;
inline constexpr int kDecimalsMax = 6;

// A unit of INTERVAL: so many months or microseconds.
struct Unit {
  std::string_view name;
  std::int64_t months;
  std::int64_t micros;
};

// The first seven are in the order that units such as HOUR_SECOND span.
inline constexpr auto kUnits = std::to_array<Unit>({
    {"year", 12, 0},
    {"month", 1, 0},
    {"day", 0, kDay},
    {"hour", 0, kHour},
    {"minute", 0, kMinute},
    {"second", 0, kSecond},
    {"microsecond", 0, 1},
    {"quarter", 3, 0},
    {"week", 0, 7 * kDay},
});

using Units = std::span<const Unit>;

struct CivilTime {
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int micro = 0;
};

[[nodiscard]] constexpr bool is_temporal(Type type) {
  return type == Type::date || type == Type::datetime || type == Type::time;
}

// A year of two digits is from 1970 to 2069.
[[nodiscard]] constexpr int full_year(int year) { return year + (year < 70 ? 2000 : year < 100 ? 1900 : 0); }

// Rounds down to a multiple of `unit`.
[[nodiscard]] constexpr std::int64_t floor_to(std::int64_t micros, std::int64_t unit) {
  return micros - (micros % unit + unit) % unit;
}

// The microseconds in the last of `decimals` digits after the seconds.
[[nodiscard]] std::int64_t unit_of(int decimals);

[[nodiscard]] CivilTime civil_time(std::int64_t micros);
// A time has no date and no sign here, and its hours do not wrap at 24.
[[nodiscard]] CivilTime civil_time_of(const Value& value);
[[nodiscard]] std::optional<std::int64_t> micros_of(const CivilTime& fields);  // Nothing if there is no such moment.
[[nodiscard]] int days_in_month(int year, int month);

// Outside the type's range, a datetime is NULL, and a time is the nearest that there is.
[[nodiscard]] Value datetime_value(std::int64_t micros);
[[nodiscard]] Value time_value(Int128 micros);

// Read MySQL's many spellings, ignoring what follows them. NULL if there is none.
[[nodiscard]] Value parse_datetime(std::string_view text);  // A date, if the text has no time of day.
[[nodiscard]] Value parse_time(std::string_view text);

// As MySQL computes with it: 20260101120000.5
[[nodiscard]] Decimal to_number(const Value& value);

void append(const Value& value, int decimals, std::string& out);

// Immutable, so thread-safe. The default is UTC.
class Zone {
 public:
  // Takes '+02:00', 'SYSTEM' (which is UTC), or a name from the system's zone database in any case.
  [[nodiscard]] static std::optional<Zone> find(std::string_view name);

  [[nodiscard]] std::int64_t to_civil(std::int64_t unix_micros) const {
    return unix_micros + (rules_ ? offset_at(unix_micros) : offset_);
  }
  // A repeated time gives its first occurrence, and a skipped one the moment of the skip.
  [[nodiscard]] std::int64_t to_unix(std::int64_t civil_micros) const;

 private:
  struct Rules;

  [[nodiscard]] std::int64_t offset_at(std::int64_t unix_micros) const;

  std::int64_t offset_ = 0;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace pinbad::sql::temporal
