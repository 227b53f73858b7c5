#include "sql/expr/expr.h"

#include <algorithm>

#include "sql/values/convert.h"

namespace pinbad::sql {
namespace {

Type common_type(Type a, Type b) {
  if (a == b) return a;
  if (is_number(a) && is_number(b)) return a == Type::real || b == Type::real ? Type::real : Type::decimal;
  return temporal::is_temporal(a) && temporal::is_temporal(b) ? Type::datetime : Type::text;
}

}  // namespace

Domain common_domain(const Domain& a, const Domain& b) {
  Domain domain = a.type == Type::null ? b : a;
  domain.nullable = a.nullable || b.nullable;
  if (a.type == Type::null || b.type == Type::null) return domain;
  domain.type = common_type(a.type, b.type);
  domain.decimals = domain.type == Type::text ? kAnyDecimals : std::max(a.decimals, b.decimals);
  domain.collation = std::max(a.collation, b.collation);
  domain.length = a.length == 0 || b.length == 0 ? 0 : std::max(a.length, b.length);
  return domain;
}

Constant::Constant(Context& context, const Value& value, const Domain& value_domain) : bytes_(&context), value_(value) {
  domain = value_domain;
  domain.nullable = value.is_null();
  if (!value.has_bytes()) return;
  bytes_ = value.text();
  value_ = value.with_bytes(bytes_.data());
  domain.length = static_cast<std::uint32_t>(count_characters(bytes_));
}

Expr* make_constant(Context& context, const Value& value) {
  Domain domain = Domain::of(value.type());
  if (value.type() == Type::decimal) domain.decimals = static_cast<std::uint8_t>(value.decimal().scale);
  if (temporal::is_temporal(value.type()) && value.civil_micros() % temporal::kSecond != 0)
    domain.decimals = temporal::kDecimalsMax;
  return context.make<Constant>(context, value, domain);
}

std::uint8_t second_decimals(Expr* expr) {
  std::size_t decimals = expr->domain.decimals;
  if (expr->domain.type == Type::text && is_constant(expr) && !expr->domain.nullable) {
    const std::string_view text = expr->eval().text();
    const std::size_t point = text.rfind('.');
    const bool has_fraction = point != std::string_view::npos && (text.contains(':') || text.find('.') == point);
    decimals = has_fraction ? std::min(text.find_first_not_of("0123456789", point + 1), text.size()) - point - 1 : 0;
  }
  return static_cast<std::uint8_t>(std::min<std::size_t>(decimals, temporal::kDecimalsMax));
}

Inputs inputs_of(const Exprs& exprs) {
  Inputs inputs;
  for (const Expr* expr : exprs) inputs |= expr->inputs;
  return inputs;
}

}  // namespace pinbad::sql
