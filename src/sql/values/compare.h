#pragma once

#include <cstdint>

#include "pinbad/sql/value.h"
#include "sql/values/collation.h"

namespace pinbad::sql {

// What values of the two types are converted to when they are compared.
[[nodiscard]] Type comparison_type(Type a, Type b);

// As convert(), but what should be a date or time and is not comes before all that are, as MySQL's zero date does.
[[nodiscard]] Value convert_to_compare(const Value& value, Type to);

// The part of compare() that is not worth inlining.
[[nodiscard]] int compare_mixed(const Value& a, const Value& b, Collation collation);

// Negative, zero or positive. NULL equals itself and comes before everything else.
[[nodiscard]] inline int compare(const Value& a, const Value& b, Collation collation) {
  const auto order = [](auto x, auto y) { return static_cast<int>(x > y) - static_cast<int>(x < y); };
  if (a.type() == Type::integer && b.type() == Type::integer) return order(a.integer(), b.integer());
  if (a.type() == Type::real && b.type() == Type::real) return order(a.real(), b.real());
  if (a.type() == Type::text && b.type() == Type::text) return compare_text(a.text(), b.text(), collation);
  return compare_mixed(a, b, collation);
}

// The same for values of one type that compare equal, and seeded as hash_text() is.
[[nodiscard]] std::uint64_t hash(const Value& value, Collation collation);

}  // namespace pinbad::sql
