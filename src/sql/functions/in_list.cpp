#include "sql/functions/in_list.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "sql/functions/functions.h"
#include "sql/values/compare.h"
#include "sql/values/convert.h"

namespace pinbad::sql {

InList::InList(Context& context, Expr* converted, std::span<Expr* const> constants, Type type)
    : tested(converted), values(&context), context_(context), bytes_(&context) {
  domain = Domain::of(Type::integer);
  inputs = tested->inputs;
  const std::size_t first_conversion = context.node_count();
  values.reserve(constants.size());
  for (Expr* constant : constants) values.push_back(coerce_to_compare(context, constant, type)->eval());
  has_null_ = std::erase_if(values, std::mem_fn(&Value::is_null)) > 0;
  for (const Value& value : values) bytes_ += value.has_bytes() ? value.text() : "";
  for (const char* copy = bytes_.data(); Value & value : values) {
    if (value.has_bytes()) value = value.with_bytes(std::exchange(copy, copy + value.text().size()));
  }
  context.destroy_nodes(first_conversion, context.node_count());
  std::ranges::sort(values, std::bind_front(&InList::is_before, this));
}

bool InList::is_before(const Value& a, const Value& b) const {
  context_.tick_for(a);
  return compare(a, b, tested->domain.collation) < 0;
}

Value InList::eval() {
  const Value value = tested->eval();
  if (value.is_null()) return {};
  if (std::ranges::binary_search(values, value, std::bind_front(&InList::is_before, this))) return of_bool(true);
  return has_null_ ? Value() : of_bool(false);
}

Expr* make_in_list(Context& context, Exprs args, std::size_t first_list_node) {
  const std::span<Expr* const> list = std::span(args).subspan(1);
  if (list.size() == 1) return make_call(context, Operator::equal, std::move(args));
  // A search serves if one type is right for every comparison. Decimal is right for any two exact numbers.
  const Type tested = args[0]->domain.type;
  std::optional<Type> type;
  Collation collation = args[0]->domain.collation;
  for (const Expr* member : list) {
    const Type pair =
        member->domain.type == Type::null ? type.value_or(tested) : comparison_type(tested, member->domain.type);
    const bool fits = !type || pair == *type || (is_exact(pair) && is_exact(*type));
    if (!fits || !is_constant(member) || is_constant(args[0])) return make_call(context, Operator::in, std::move(args));
    if (member->domain.type != Type::null) type = !type || pair == *type ? pair : Type::decimal;
    collation = std::max(collation, member->domain.collation);
  }
  const std::size_t end_of_list = context.node_count();
  Expr* converted = with_collation(context, coerce_to_compare(context, args[0], type.value_or(tested)), collation);
  Expr* in = context.make<InList>(context, converted, list, type.value_or(tested));
  context.destroy_nodes(first_list_node, end_of_list);
  return in;
}

}  // namespace pinbad::sql
