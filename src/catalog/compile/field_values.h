#pragma once

#include <optional>
#include <ratio>
#include <string_view>

#include "pinbad/pool/field.h"
#include "pinbad/sql/value.h"

// How SQL shows the pool's fields: times as seconds, and all other numbers as they are.
namespace pinbad::catalog {

// What a stored number is divided by. The Pinba engine's tables show sizes in KiB.
[[nodiscard]] constexpr double divisor_of(const pool::Field* field, bool is_classic = false) {
  if (field == nullptr || field->unit == pool::Unit::none) return 1;
  if (field->unit == pool::Unit::microseconds) return std::micro::den;
  return is_classic ? 1024 : 1;
}

[[nodiscard]] constexpr sql::Type type_of(const pool::Field& field, bool is_classic = false) {
  if (!field.is_number()) return sql::Type::text;
  return divisor_of(&field, is_classic) == 1 ? sql::Type::integer : sql::Type::real;
}

[[nodiscard]] inline sql::Value number_value(double divisor, std::uint64_t number) {
  const auto whole = static_cast<std::int64_t>(number);
  return divisor == 1 ? sql::Value::of_integer(whole) : sql::Value::of_real(static_cast<double>(whole) / divisor);
}

[[nodiscard]] inline sql::Value text_or_null(std::optional<std::string_view> text) {
  return text ? sql::Value::of_text(*text) : sql::Value();
}

// The bytes to which the Pinba engine cuts a field's text, before grouping.
[[nodiscard]] constexpr std::uint32_t classic_width(const pool::Field* field) {
  if (field == pool::field("script_name")) return 128;
  if (field == pool::field("schema")) return 16;
  return field->is_number() ? pool::kTextBytesMax : 64;
}

}  // namespace pinbad::catalog
