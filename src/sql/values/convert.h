#pragma once

#include <cstdint>
#include <string_view>

#include "pinbad/sql/value.h"

// MySQL's conversions between types. Each requires a value that is not NULL.
namespace pinbad::sql {

[[nodiscard]] constexpr bool is_whole(Type type) { return type == Type::integer || type == Type::unsigned_integer; }
[[nodiscard]] constexpr bool is_exact(Type type) { return is_whole(type) || type == Type::decimal; }
[[nodiscard]] constexpr bool is_number(Type type) { return is_exact(type) || type == Type::real; }

// The number that `text` starts with, after any blanks; empty if there is none.
[[nodiscard]] std::string_view numeric_prefix(std::string_view text);

[[nodiscard]] double to_real(const Value& value);
[[nodiscard]] Decimal to_decimal(const Value& value);
[[nodiscard]] Int128 to_whole(const Value& value);        // Rounds a number, but cuts text at its point.
[[nodiscard]] std::uint64_t to_bits(const Value& value);  // As the bit operators see it.

// For a target other than text. NULL if the value is no date or time, but should be.
[[nodiscard]] Value convert(const Value& value, Type to);

// Whether WHERE lets it pass. Takes NULL too.
[[nodiscard]] inline bool is_true(const Value& value) {
  return value.type() == Type::integer ? value.integer() != 0 : !value.is_null() && to_real(value) != 0;
}

[[nodiscard]] inline Value of_bool(bool truth) { return Value::of_integer(truth ? 1 : 0); }

}  // namespace pinbad::sql
