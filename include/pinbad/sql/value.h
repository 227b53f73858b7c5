#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pinbad/base/histogram.h"

namespace pinbad::sql {

enum class Type : std::uint8_t {
  null,
  integer,
  unsigned_integer,
  decimal,
  real,  // Always finite.
  text,  // Always valid UTF-8.
  date,
  datetime,
  histogram,  // Log-scale, of microseconds. PERCENTILE() of it gives seconds. A result has text in its place.
  time,       // MySQL's TIME: a signed span of at most 838:59:59.
};

// As `decimals`: as many as the value needs.
inline constexpr std::uint8_t kAnyDecimals = 31;

using Int128 = __int128_t;

// digits / 10^scale, with at most 33 digits.
struct Decimal {
  Int128 digits = 0;
  int scale = 0;
};

// One cell, in two machine words. Trivially copyable: it does not own its text or histogram. The default is NULL.
class Value {
 public:
  Value() = default;
  [[nodiscard]] static Value of_integer(std::int64_t number) { return {Type::integer, {.integer = number}}; }
  [[nodiscard]] static Value of_unsigned(std::uint64_t number) {
    return {Type::unsigned_integer, {.integer = static_cast<std::int64_t>(number)}};
  }
  [[nodiscard]] static Value of_real(double number) {
    return {Type::real, {.integer = __builtin_bit_cast(std::int64_t, number)}};
  }
  [[nodiscard]] static Value of_decimal(Decimal number) {
    const auto high = static_cast<std::uint64_t>(number.digits >> 64) << 8U | static_cast<std::uint64_t>(number.scale);
    return {Type::decimal, {.integer = static_cast<std::int64_t>(number.digits)}, high};
  }
  [[nodiscard]] static Value of_text(std::string_view text) {
    return {Type::text, {.bytes = text.data()}, text.size()};
  }
  [[nodiscard]] static Value of_histogram(HistogramView histogram) {
    return {Type::histogram, {.bytes = histogram.bytes().data()}, histogram.bytes().size()};
  }
  // `type` is date, datetime or time. See civil_micros().
  [[nodiscard]] static Value of_temporal(Type type, std::int64_t micros) { return {type, {.integer = micros}}; }

  [[nodiscard]] Type type() const { return static_cast<Type>(rest_ & 0xFFU); }
  [[nodiscard]] bool is_null() const { return type() == Type::null; }

  // Each requires the matching type().
  [[nodiscard]] std::int64_t integer() const { return word_.integer; }
  [[nodiscard]] std::uint64_t unsigned_integer() const { return static_cast<std::uint64_t>(word_.integer); }
  [[nodiscard]] double real() const { return __builtin_bit_cast(double, word_.integer); }
  [[nodiscard]] Decimal decimal() const {
    const Int128 high = static_cast<std::int64_t>(rest_) >> 16;
    return {high << 64 | unsigned_integer(), static_cast<int>(rest_ >> 8U & 0xFFU)};
  }
  [[nodiscard]] std::string_view text() const { return {word_.bytes, rest_ >> 8U}; }
  [[nodiscard]] HistogramView histogram() const { return HistogramView(text()); }

  // For a date or datetime: microseconds since 1970-01-01 00:00:00 on the session's calendar. For a time: its span.
  [[nodiscard]] std::int64_t civil_micros() const { return word_.integer; }

  // Text and histograms point at bytes, which text() gives. with_bytes() is the same value, pointing at a copy.
  [[nodiscard]] bool has_bytes() const { return type() == Type::text || type() == Type::histogram; }
  [[nodiscard]] Value with_bytes(const char* copy) const { return {type(), {.bytes = copy}, rest_ >> 8U}; }

 private:
  union Word {
    std::int64_t integer;
    const char* bytes;
  };

  Value(Type type, Word word, std::uint64_t extra = 0)
      : word_(word), rest_(extra << 8U | static_cast<std::uint8_t>(type)) {}

  Word word_{};
  std::uint64_t rest_ = 0;  // The type, then a size in bytes, or a decimal's scale and upper digits.
};

// Appends the value as MySQL's text protocol spells it. Requires a value that is not NULL.
// `decimals` is that of the value's ResultColumn.
void append_text(const Value& value, std::uint8_t decimals, std::string& out);

// Converts as CAST does. NULL stays NULL. Text that the result needs is kept in `storage`.
[[nodiscard]] Value convert(const Value& value, Type to, std::string& storage);

}  // namespace pinbad::sql
