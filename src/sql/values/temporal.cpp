#include "sql/values/temporal.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>

#include <absl/time/time.h>

#include "pinbad/base/text.h"
#include "sql/values/decimal.h"

namespace pinbad::sql::temporal {
namespace {

constexpr absl::CivilSecond kEpoch(1970);

// Takes pieces off the front of a date or time.
class Reader {
 public:
  explicit Reader(std::string_view text) : text_(trim(text)) {}

  [[nodiscard]] std::size_t digits_ahead() const {
    return std::min(text_.find_first_not_of("0123456789"), text_.size());
  }
  [[nodiscard]] bool at_end() const { return text_.empty(); }

  int number(std::size_t digits_max) {
    int value = 0;
    for (std::size_t left = std::min(digits_max, digits_ahead()); left > 0; --left, text_.remove_prefix(1)) {
      value = value * 10 + (text_[0] - '0');
    }
    return value;
  }

  // Skips a run of the given characters, if a digit follows it.
  bool skip(std::string_view separators) {
    const std::size_t length = text_.find_first_not_of(separators);
    if (length == 0 || length == std::string_view::npos || text_[length] < '0' || text_[length] > '9') return false;
    text_.remove_prefix(length);
    return true;
  }

  int fraction() {
    if (!skip(".")) return 0;
    const auto digits = static_cast<int>(std::min<std::size_t>(digits_ahead(), kDecimalsMax));
    return number(digits) * static_cast<int>(unit_of(digits));
  }

 private:
  std::string_view text_;
};

// With fmt here, and abseil in civil_time(), a result of times took over three times as long.
void append_digits(std::int64_t number, std::size_t width, std::string& out) {
  out.append(width, '0');
  for (auto digit = out.rbegin(); number > 0; number /= 10) *digit++ = static_cast<char>('0' + number % 10);
}

std::optional<std::int64_t> parse_offset(std::string_view name) {
  Reader reader(name.substr(1));
  if (reader.digits_ahead() == 0) return std::nullopt;
  const int hours = reader.number(2);
  if (!reader.skip(":")) return std::nullopt;
  const int minutes = reader.number(2);
  const std::int64_t offset = hours * kHour + minutes * kMinute;
  if (!reader.at_end() || minutes > 59 || offset > 14 * kHour) return std::nullopt;
  return name[0] == '-' ? -offset : offset;
}

// Matches the name against directory listings, so that it can lead nowhere else, and abseil's cache of every name
// that it was ever asked for stays bounded.
std::optional<std::filesystem::path> find_zone_file(std::string_view name) {
  std::filesystem::path path = "/usr/share/zoneinfo";
  std::error_code error;
  const std::vector<std::string_view> steps = split(name.substr(0, 64), '/');
  for (const std::string_view step : steps) {
    std::filesystem::directory_iterator entry(path, error);
    while (entry != end(entry) && !equals_ignoring_case(entry->path().filename().native(), step))
      entry.increment(error);
    if (entry == end(entry)) return std::nullopt;
    path = entry->path();
  }
  path = std::filesystem::canonical(path, error);
  return std::filesystem::is_regular_file(path, error) ? std::optional(path) : std::nullopt;
}

}  // namespace

std::int64_t unit_of(int decimals) {
  return static_cast<std::int64_t>(decimal::power_of_ten(kDecimalsMax - std::min(decimals, kDecimalsMax)));
}

CivilTime civil_time(std::int64_t micros) {
  const std::int64_t midnight = floor_to(micros, kDay);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(midnight / kDay))};
  const auto second = static_cast<int>((micros - midnight) / kSecond);
  return {.year = static_cast<int>(date.year()),
          .month = static_cast<int>(static_cast<unsigned>(date.month())),
          .day = static_cast<int>(static_cast<unsigned>(date.day())),
          .hour = second / 3600,
          .minute = second / 60 % 60,
          .second = second % 60,
          .micro = static_cast<int>((micros - midnight) % kSecond)};
}

CivilTime civil_time_of(const Value& value) {
  if (value.type() != Type::time) return civil_time(value.civil_micros());
  const std::int64_t micros = std::abs(value.civil_micros());
  const CivilTime clock = civil_time(micros);
  return {
      .hour = static_cast<int>(micros / kHour), .minute = clock.minute, .second = clock.second, .micro = clock.micro};
}

std::optional<std::int64_t> micros_of(const CivilTime& f) {
  // A field that is out of its range is carried into the next, and so changes.
  const absl::CivilSecond t(f.year, f.month, f.day, f.hour, f.minute, f.second);
  const bool exists = f.year >= 0 && f.year <= 9999 && t.month() == f.month && t.day() == f.day && t.hour() == f.hour &&
                      t.minute() == f.minute && t.second() == f.second;
  return exists ? std::optional((t - kEpoch) * kSecond + f.micro) : std::nullopt;
}

int days_in_month(int year, int month) {
  return static_cast<int>(static_cast<unsigned>((std::chrono::year(year) / month / std::chrono::last).day()));
}

Value datetime_value(std::int64_t micros) {
  return micros < kFirst || micros > kLast ? Value() : Value::of_temporal(Type::datetime, micros);
}

Value time_value(Int128 micros) {
  return Value::of_temporal(Type::time, static_cast<std::int64_t>(std::clamp<Int128>(micros, -kTimeMax, kTimeMax)));
}

Value parse_datetime(std::string_view text) {
  constexpr std::string_view kPunctuation = "-/.:,_^@+*";
  Reader reader(text);
  const std::size_t run = reader.digits_ahead();
  const bool compact = run > 4;
  const std::size_t year_digits = !compact ? run : run == 8 || run >= 14 ? 4 : 2;
  CivilTime f{.year = reader.number(year_digits)};
  if (year_digits == 2) f.year = full_year(f.year);

  const std::array rest{&f.month, &f.day, &f.hour, &f.minute, &f.second};
  std::size_t read = 0;
  for (; read < rest.size(); ++read) {
    const bool separated = reader.skip(read == 2 ? " T-/.:_" : compact && read < 2 ? "" : kPunctuation);
    if (reader.digits_ahead() == 0 || (!separated && !compact)) break;
    if (!compact && reader.digits_ahead() > 2) return {};
    *rest[read] = reader.number(2);
  }
  f.micro = reader.fraction();
  const std::optional<std::int64_t> micros = micros_of(f);
  return micros ? Value::of_temporal(read > 2 ? Type::datetime : Type::date, *micros) : Value();
}

Value parse_time(std::string_view text) {
  constexpr std::size_t kShortestDatetime = 12;
  text = trim(text);
  if (text.size() >= kShortestDatetime && text.find(':') > 4 && text.find('.') >= kShortestDatetime) {
    const Value moment = parse_datetime(text);
    if (moment.type() == Type::datetime)
      return time_value(moment.civil_micros() - floor_to(moment.civil_micros(), kDay));
  }
  Reader reader(text);
  const bool negative = reader.skip("-");
  if (reader.digits_ahead() == 0 || reader.digits_ahead() > 9) return {};
  std::int64_t hours = reader.number(9);
  std::int64_t minutes = 0;
  std::int64_t seconds = 0;
  const bool has_days = reader.skip(" ");
  if (has_days) hours = hours * 24 + reader.number(2);
  if (reader.skip(":")) {
    minutes = reader.number(2);
    if (reader.skip(":")) seconds = reader.number(2);
  } else if (!has_days) {  // HHMMSS
    seconds = hours % 100;
    minutes = hours / 100 % 100;
    hours /= 10000;
  }
  if (minutes > 59 || seconds > 59) return {};
  const Int128 micros = Int128{hours} * kHour + minutes * kMinute + seconds * kSecond + reader.fraction();
  return time_value(negative ? -micros : micros);
}

Decimal to_number(const Value& value) {
  const CivilTime f = civil_time_of(value);
  const Int128 date = f.year * 10000 + f.month * 100 + f.day;
  if (value.type() == Type::date) return {date, 0};
  const Int128 digits = (((date * 100 + f.hour) * 100 + f.minute) * 100 + f.second) * kSecond + f.micro;
  return {value.type() == Type::time && value.civil_micros() < 0 ? -digits : digits, kDecimalsMax};
}

void append(const Value& value, int decimals, std::string& out) {
  std::int64_t clock = value.civil_micros();
  if (value.type() == Type::time) {
    if (clock < 0) out += '-';
    clock = std::abs(clock);
  } else {
    const CivilTime f = civil_time(clock);
    append_digits(f.year, 4, out);
    append_digits(f.month, 2, out += '-');
    append_digits(f.day, 2, out += '-');
    if (value.type() == Type::date) return;
    out += ' ';
    clock -= floor_to(clock, kDay);
  }
  append_digits(clock / kHour, clock >= 100 * kHour ? 3 : 2, out);
  append_digits(clock / kMinute % 60, 2, out += ':');
  append_digits(clock / kSecond % 60, 2, out += ':');
  if (decimals > kDecimalsMax) decimals = clock % kSecond == 0 ? 0 : kDecimalsMax;
  if (decimals > 0) append_digits(clock % kSecond / unit_of(decimals), decimals, out += '.');
}

struct Zone::Rules {
  absl::TimeZone zone;
};

std::optional<Zone> Zone::find(std::string_view name) {
  Zone zone;
  if (equals_ignoring_case(name, "system") || equals_ignoring_case(name, "utc")) return zone;
  if (name.starts_with('+') || name.starts_with('-')) {
    const std::optional<std::int64_t> offset = parse_offset(name);
    if (!offset) return std::nullopt;
    zone.offset_ = *offset;
    return zone;
  }
  const std::optional<std::filesystem::path> file = find_zone_file(name);
  Rules rules;
  if (!file || !absl::LoadTimeZone(file->native(), &rules.zone)) return std::nullopt;
  zone.rules_ = std::make_shared<Rules>(rules);
  return zone;
}

std::int64_t Zone::offset_at(std::int64_t unix_micros) const {
  return rules_->zone.At(absl::FromUnixMicros(unix_micros)).offset * kSecond;
}

std::int64_t Zone::to_unix(std::int64_t civil_micros) const {
  if (!rules_) return civil_micros - offset_;
  const std::int64_t whole = floor_to(civil_micros, kSecond);
  const absl::TimeZone::TimeInfo info = rules_->zone.At(kEpoch + whole / kSecond);
  return absl::ToUnixMicros(info.kind == absl::TimeZone::TimeInfo::SKIPPED ? info.trans : info.pre) + civil_micros -
         whole;
}

}  // namespace pinbad::sql::temporal
