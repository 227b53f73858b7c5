#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "sql/functions/functions.h"
#include "sql/values/compare.h"
#include "sql/values/convert.h"

// Comparisons, logic, and choices between values.
namespace pinbad::sql {
namespace {

// compare() takes any mix of types. Converting beforehand does it once for a constant, and gives the warnings.
Expr* ready_to_compare(Context& context, Expr* operand, Type other) {
  const Type type = comparison_type(operand->domain.type, other);
  if (type != Type::decimal) return coerce_to_compare(context, operand, type);
  if (is_whole(operand->domain.type)) return operand;
  Expr* exact = coerce(context, operand, type);
  if (other != Type::integer || !is_constant(exact) || exact->domain.nullable) return exact;
  const Value narrowed = convert(exact->eval(), Type::integer);
  return compare(narrowed, exact->eval(), {}) == 0 ? make_constant(context, narrowed) : exact;
}

void prepare_comparison(Call& c) {
  const Domain left = c.args[0]->domain;
  const Domain right = c.args[1]->domain;
  c.args = {ready_to_compare(c.context, as_compared(c.context, c.args[0], right), right.type),
            ready_to_compare(c.context, as_compared(c.context, c.args[1], left), left.type)};
}

Type comparison_type_of(const Exprs& args) {
  Type type = Type::null;
  for (const Expr* argument : args) type = comparison_type(type, argument->domain.type);
  return type;
}

void prepare_between(Call& c) {
  const Type tested = c.args[0]->domain.type;
  const Type type =
      comparison_type(comparison_type(tested, c.args[1]->domain.type), comparison_type(tested, c.args[2]->domain.type));
  const bool all_text = std::ranges::all_of(
      c.args, [](const Expr* e) { return e->domain.type == Type::text || e->domain.type == Type::null; });
  const Type common = tested == Type::text && !all_text ? comparison_type_of(c.args) : type;
  for (Expr*& operand : c.args) {
    operand = ready_to_compare(c.context, operand, common == Type::decimal ? Type::integer : common);
  }
}

template <typename Holds>
Value comparison(Call& c) {
  return of_bool(Holds()(compare(c[0], c[1], c.collation), 0));
}

Value between(Call& c) {
  const Value value = c.eval(0);
  if (value.is_null()) return {};
  const Value low = c.eval(1);
  if (!low.is_null() && compare(value, low, c.collation) < 0) return of_bool(false);
  const Value high = c.eval(2);
  if (!high.is_null() && compare(value, high, c.collation) > 0) return of_bool(false);
  return low.is_null() || high.is_null() ? Value() : of_bool(true);
}

// The one type that is right for comparing with every member of an IN's list, if those are constants and there is one.
std::optional<Type> list_type(const Call& c) {
  std::optional<Type> type;
  for (const Expr* member : std::span(c.args).subspan(1)) {
    if (!is_constant(member)) return std::nullopt;
    if (member->domain.type == Type::null) continue;
    const Type pair = comparison_type(c.args[0]->domain.type, member->domain.type);
    if (type && pair != *type && !(is_exact(pair) && is_exact(*type))) return std::nullopt;
    type = !type || pair == *type ? pair : Type::decimal;  // That is right for any two exact numbers.
  }
  return type;
}

bool is_before(Call& c, const Value& a, const Value& b) {
  c.context.tick_for(a);
  return compare(a, b, c.collation) < 0;
}

void prepare_in(Call& c) {
  const std::optional<Type> type = list_type(c);
  if (!type || is_constant(c.args[0]) || !c.context.takes_shortcuts()) return;
  auto& [values, bytes, has_null] = c.state<std::optional<SortedList>>().emplace(
      SortedList{std::pmr::vector<Value>(&c.context), MemoryRows(0, &c.context)});
  const std::size_t first_conversion = c.context.node_count();
  values.reserve(c.size() - 1);
  for (Expr* member : std::span(c.args).subspan(1))
    values.push_back(bytes.keep(coerce_to_compare(c.context, member, *type)->eval()));
  has_null = std::erase_if(values, std::mem_fn(&Value::is_null)) > 0;
  c.context.destroy_nodes(first_conversion, c.context.node_count());
  std::ranges::sort(values, std::bind_front(is_before, std::ref(c)));
  c.args = Exprs{coerce_to_compare(c.context, c.args[0], *type)};
}

Value in_list(Call& c) {
  const Value value = c.eval(0);
  if (value.is_null()) return {};
  const auto& list = c.state<std::optional<SortedList>>();
  if (list && std::ranges::binary_search(list->values, value, std::bind_front(is_before, std::ref(c))))
    return of_bool(true);
  bool has_null = list && list->has_null;
  for (std::size_t i = 1; i < c.size(); ++i) {
    const Value candidate = c.eval(i);
    has_null |= candidate.is_null();
    if (compare(value, candidate, c.collation) == 0) return of_bool(true);
  }
  return has_null ? Value() : of_bool(false);
}

// AND ends at the first false operand, and OR at the first true one.
template <bool kDecisive>
Value connective(Call& c) {
  Value otherwise = of_bool(!kDecisive);
  for (std::size_t i = 0; i < c.size(); ++i) {
    const Value value = c.eval(i);
    if (value.is_null()) {
      otherwise = {};
    } else if (is_true(value) == kDecisive) {
      return of_bool(kDecisive);
    }
  }
  return otherwise;
}

// Gives the call the domain that holds its results: every `step`th argument from `first` on, and the last.
void unite(Call& c, std::size_t first, std::size_t step) {
  std::vector<Expr**> results;
  for (std::size_t i = first; i + 1 < c.size(); i += step) results.push_back(&c.args[i]);
  results.push_back(&c.args.back());
  c.domain = {};
  for (Expr** result : results) c.domain = common_domain(c.domain, (*result)->domain);
  for (Expr** result : results) {
    *result = coerce(c.context, *result, c.domain.type);
    c.hides_digits |= (*result)->hides_digits;
  }
}

Value case_when(Call& c) {
  for (std::size_t i = 0; i + 1 < c.size(); i += 2) {
    if (is_true(c.eval(i))) return c.eval(i + 1);
  }
  return c.eval(c.size() - 1);
}

// The first of every `step`th argument, from 1 to before `end`, that equals argument 0; otherwise 0.
std::size_t position_of_equal(Call& c, std::size_t step, std::size_t end) {
  const Value value = c.eval(0);
  for (std::size_t i = 1; !value.is_null() && i < end; i += step) {
    if (compare(value, c.eval(i), c.collation) == 0) return i;
  }
  return 0;
}

Value case_value(Call& c) {
  const std::size_t found = position_of_equal(c, 2, c.size() - 1);
  return c.eval(found > 0 ? found + 1 : c.size() - 1);
}

Value coalesce(Call& c) {
  Value value;
  for (std::size_t i = 0; i < c.size() && value.is_null(); ++i) value = c.eval(i);
  return value;
}

// Becomes IF(a = b, NULL, a).
void prepare_null_if(Call& c) {
  c.args = {make_call(c.context, Operator::equal, c.args), make_constant(c.context, {}), c.args[0]};
  unite(c, 1, 1);
}

// Text among numbers is read as a number.
void prepare_mixed_list(Call& c) {
  const auto has = [&](auto test) {
    return std::ranges::any_of(c.args, [&](Expr* e) { return test(e->domain.type); });
  };
  if (!has(is_number) || !has([](Type type) { return type == Type::text; })) return;
  for (Expr*& argument : c.args) argument = coerce(c.context, argument, Type::real);
}

// Among dates or times, any other argument is read as one of them.
void prepare_extreme(Call& c) {
  Type type = Type::null;
  for (const Expr* argument : c.args) {
    if (temporal::is_temporal(argument->domain.type)) type = comparison_type(type, argument->domain.type);
  }
  for (Expr*& argument : c.args) argument = type == Type::null ? argument : coerce(c.context, argument, type);
  prepare_mixed_list(c);
  unite(c, 0, 1);
}

template <typename Better>
Value extreme(Call& c) {
  Value best = c[0];
  for (std::size_t i = 1; i < c.size(); ++i) {
    if (Better()(compare(c[i], best, c.collation), 0)) best = c[i];
  }
  return best;
}

Value field(Call& c) { return Value::of_integer(static_cast<std::int64_t>(position_of_equal(c, 1, c.size()))); }

Value element(Call& c) {
  const Value index = c.eval(0);
  return index.is_null() || index.integer() < 1 || std::cmp_greater_equal(index.integer(), c.size())
             ? Value()
             : c.eval(index.integer());
}

Value interval(Call& c) {
  const Value value = c.eval(0);
  if (value.is_null()) return Value::of_integer(-1);
  std::size_t passed = 0;
  while (passed + 1 < c.size() && compare(c.eval(passed + 1), value, c.collation) <= 0) ++passed;
  return Value::of_integer(static_cast<std::int64_t>(passed));
}

Value is_null(Call& c) { return of_bool(c.eval(0).is_null()); }

Value is_false(Call& c) {
  const Value value = c.eval(0);
  return of_bool(!value.is_null() && !is_true(value));
}

using enum Type;
using enum Function::Traits;

constexpr auto kFunctions = std::to_array<Function>({
    {Operator::equal, "xx", integer, comparison<std::equal_to<>>, prepare_comparison},
    {Operator::not_equal, "xx", integer, comparison<std::not_equal_to<>>, prepare_comparison},
    {Operator::less, "xx", integer, comparison<std::less<>>, prepare_comparison},
    {Operator::less_or_equal, "xx", integer, comparison<std::less_equal<>>, prepare_comparison},
    {Operator::greater, "xx", integer, comparison<std::greater<>>, prepare_comparison},
    {Operator::greater_or_equal, "xx", integer, comparison<std::greater_equal<>>, prepare_comparison},
    {Operator::null_safe_equal, "xx", integer,
     [](Call& c) { return of_bool(compare(c.eval(0), c.eval(1), c.collation) == 0); }, prepare_comparison, lazy},
    {Operator::between, "xxx", integer, between, prepare_between, lazy},
    {Operator::in, "xx*", integer, in_list, prepare_in, lazy},
    {Operator::is_null, "x", integer, is_null, nullptr, lazy},
    {"isnull", "x", integer, is_null, nullptr, lazy},
    {Operator::is_true, "x", integer, [](Call& c) { return of_bool(is_true(c.eval(0))); }, nullptr, lazy},
    {Operator::is_false, "x", integer, is_false, nullptr, lazy},
    {Operator::logical_and, "x*", integer, connective<false>, nullptr, lazy},
    {Operator::logical_or, "x*", integer, connective<true>, nullptr, lazy},
    {Operator::logical_xor, "xx", integer, [](Call& c) { return of_bool(is_true(c[0]) != is_true(c[1])); }},
    {Operator::logical_not, "x", integer, [](Call& c) { return of_bool(!is_true(c[0])); }},
    {"if", "xxx", null, case_when, [](Call& c) { unite(c, 1, 1); }, lazy},
    {Operator::case_when, "x*", null, case_when, [](Call& c) { unite(c, 1, 2); }, lazy},
    {Operator::case_value, "x*", null, case_value, [](Call& c) { unite(c, 2, 2); }, lazy},
    {"coalesce", "x*", null, coalesce, [](Call& c) { unite(c, 0, 1); }, lazy},
    {"ifnull|nvl", "xx", null, coalesce, [](Call& c) { unite(c, 0, 1); }, lazy},
    {"nullif", "xx", null, case_when, prepare_null_if, lazy},
    {"greatest", "xx*", null, extreme<std::greater<>>, prepare_extreme},
    {"least", "xx*", null, extreme<std::less<>>, prepare_extreme},
    {"field", "xx*", integer, field, prepare_mixed_list, lazy},
    {"interval", "nn*", integer, interval, nullptr, lazy},
    {"elt", "it*", text, element, nullptr, lazy},
});

}  // namespace

std::span<const Function> logic_functions() { return kFunctions; }

}  // namespace pinbad::sql
