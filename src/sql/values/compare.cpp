#include "sql/values/compare.h"

#include <absl/hash/hash.h>

#include "sql/values/convert.h"
#include "sql/values/decimal.h"
#include "sql/values/temporal.h"

namespace pinbad::sql {

Type comparison_type(Type a, Type b) {
  if (a == b || b == Type::null) return a;
  if (a == Type::null) return b;
  if (a == Type::histogram || b == Type::histogram) return Type::text;
  const auto is_calendar = [](Type type) { return type == Type::date || type == Type::datetime; };
  if (is_calendar(a) || is_calendar(b)) return Type::datetime;
  if (a == Type::time || b == Type::time) return Type::time;
  if (is_exact(a) && is_exact(b)) return Type::decimal;
  // Not as doubles, which cannot tell 19-digit integers apart.
  if ((is_whole(a) && b == Type::text) || (a == Type::text && is_whole(b))) return Type::decimal;
  return Type::real;
}

Value convert_to_compare(const Value& value, Type to) {
  const Value converted = convert(value, to);
  return converted.is_null() && temporal::is_temporal(to)
             ? Value::of_temporal(to, to == Type::time ? 0 : temporal::kFirst)
             : converted;
}

int compare_mixed(const Value& a, const Value& b, Collation collation) {
  if (a.is_null() || b.is_null()) return static_cast<int>(b.is_null()) - static_cast<int>(a.is_null());
  if (a.type() == b.type() && temporal::is_temporal(a.type())) {
    return compare(Value::of_integer(a.civil_micros()), Value::of_integer(b.civil_micros()), collation);
  }
  if (a.has_bytes() && b.has_bytes()) return compare_text(a.text(), b.text(), Collation::binary);
  const Type type = comparison_type(a.type(), b.type());
  if (is_exact(type)) return decimal::compare(to_decimal(a), to_decimal(b));
  if (!temporal::is_temporal(type)) return compare(Value::of_real(to_real(a)), Value::of_real(to_real(b)), collation);
  return compare(Value::of_integer(convert_to_compare(a, type).civil_micros()),
                 Value::of_integer(convert_to_compare(b, type).civil_micros()), collation);
}

std::uint64_t hash(const Value& value, Collation collation) {
  if (value.has_bytes()) return hash_text(value.text(), value.type() == Type::text ? collation : Collation::binary);
  if (value.type() == Type::real) return absl::HashOf(value.real());
  if (value.type() != Type::decimal) return absl::HashOf(value.integer());
  Decimal number = value.decimal();
  for (; number.scale > 0 && number.digits % 10 == 0; --number.scale) number.digits /= 10;
  return absl::HashOf(static_cast<std::int64_t>(number.digits), static_cast<std::int64_t>(number.digits >> 64),
                      number.scale);
}

}  // namespace pinbad::sql
