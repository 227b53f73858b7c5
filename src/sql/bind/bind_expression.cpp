#include <algorithm>
#include <cfloat>
#include <cmath>

#include <fmt/core.h>

#include "sql/bind/binder.h"
#include "sql/expr/call.h"
#include "sql/expr/in_list.h"
#include "sql/limits.h"
#include "sql/parse/lexer.h"
#include "sql/values/decimal.h"

namespace pinbad::sql {
namespace {

using Kind = ast::Expr::Kind;
using Stage = Scope::Stage;

[[noreturn]] void fail(ErrorCode code, std::string_view problem, const ast::Expr& expr) {
  throw Error(code, fmt::format("{} near '{}'", problem, excerpt(expr.text)));
}

[[noreturn]] void wrong_width(std::size_t columns, const ast::Expr& expr) {
  fail(ErrorCode::operand_columns, fmt::format("Operand should contain {} column(s)", columns), expr);
}

bool is_row(const ast::Expr& expr) { return expr.is_call("row of"); }
bool is_ordering(const ast::Expr& expr) { return expr.is_call("order ascending") || expr.is_call("order descending"); }

Expr* hex_literal(Context& context, Expr* digits) {
  const auto whole = [&](int number) { return make_constant(context, Value::of_integer(number)); };
  Expr* number = coerce(context, make_call(context, "conv", {digits, whole(16), whole(10)}), Type::unsigned_integer);
  return context.make<HexLiteral>(context, make_call(context, "unhex", {digits}), number);
}

// A row's values, or the one value.
std::span<const ast::Expr> parts_of(const ast::Expr& expr) {
  return is_row(expr) ? std::span(expr.args) : std::span(&expr, 1);
}

}  // namespace

Binder::Nesting::Nesting(Binder& binder, std::size_t levels) : binder_(binder), levels_(levels) {
  if (binder.depth_ + levels > limits::kDepth)
    throw Error(ErrorCode::syntax,
                fmt::format("Nested more than {} levels deep, counting views and aliases", limits::kDepth));
  binder.depth_ += levels;
}

Expr* Binder::bind_alone(const ast::Expr& expr, Expr* subject) {
  Scope scope{.subject = subject};
  return settle(context_, bind(expr, scope));
}

Expr* Binder::bind(const ast::Expr& expr, Scope& scope) {
  const Nesting nesting(*this, 1);
  context_.tick();
  switch (expr.kind) {
    case Kind::column:
      return column(expr, scope);
    case Kind::call:
      return call(expr, scope);
    case Kind::subquery:
      return make_scalar(context_, subquery(expr, 1, scope));
    default:
      return literal(expr);
  }
}

Expr* Binder::bind(const ast::Expr& expr, Scope& scope, Scope::Clause clause) {
  std::swap(scope.clause, clause);
  Expr* bound = bind(expr, scope);
  scope.clause = clause;
  return bound;
}

Exprs Binder::bind_all(std::span<const ast::Expr> exprs, Scope& scope) {
  Exprs bound;
  bound.reserve(exprs.size());
  for (const ast::Expr& expr : exprs) bound.push_back(bind(expr, scope));
  return bound;
}

Expr* Binder::literal(const ast::Expr& expr) {
  if (expr.kind == Kind::star) fail(ErrorCode::syntax, "Syntax error: * cannot be used here", expr);
  if (expr.kind == Kind::parameter) {
    const std::size_t position = std::stoul(expr.name);
    return make_constant(context_, position < parameters_.size() ? parameters_[position] : Value());
  }
  const Value spelled = Value::of_text(expr.name);
  if (expr.type == Type::null || expr.type == Type::text)
    return make_constant(context_, expr.type == Type::text ? spelled : Value());
  const double size = to_real(spelled);
  if (size == DBL_MAX && !expr.name.starts_with("1.79769"))
    fail(ErrorCode::out_of_range, "DOUBLE value is out of range", expr);
  const bool too_long = expr.type == Type::decimal && size >= std::pow(10.0, decimal::kDigits);
  return make_constant(context_, convert(spelled, too_long ? Type::real : expr.type));
}

Expr* Binder::call(const ast::Expr& expr, Scope& scope) {
  if (Expr* special = special_call(expr, scope)) return special;
  static_cast<void>(find_function(expr.name, expr.args.size()));  // An unknown function says more than its arguments.
  return make_call(context_, expr.name, bind_all(expr.args, scope), expr.text);
}

// Null if it is a call of an ordinary function.
Expr* Binder::special_call(const ast::Expr& expr, Scope& scope) {
  if (scope.clause.stage != Stage::rows) {
    context_.tick(scope.grouped.size());
    for (const auto& [text, value] : scope.grouped) {
      if (text == expr.text) return lift(value, Stage::groups, scope);
    }
  }
  if (is_aggregate(expr.name)) return aggregate(expr, scope);
  if (expr.distinct) fail(ErrorCode::syntax, "Syntax error: only an aggregate takes DISTINCT", expr);
  if (expr.name == "hex literal") return hex_literal(context_, literal(expr.args[0]));
  if (expr.name == "tag") return tag(expr, scope);
  if (expr.name == "in") return in(expr, scope);
  if (expr.name == "exists") return make_exists(context_, subquery(expr.args[0], std::nullopt, scope));
  if (expr.name == "for all" || expr.name == "for any") return quantified(expr, scope);
  if (expr.name == "over window") return window(expr, scope);
  const bool compares_rows =
      expr.args.size() == 2 && is_row(expr.args[0]) && expr.name.find_first_not_of("<=>") == std::string::npos;
  return compares_rows ? row_comparison(expr.name, expr.args[0], expr.args[1], scope) : nullptr;
}

Expr* Binder::in(const ast::Expr& expr, Scope& scope) {
  const ast::Expr& tested = expr.args[0];
  if (expr.args.size() == 2 && expr.args[1].kind == Kind::subquery) {
    Exprs values = bind_all(parts_of(tested), scope);
    return make_in(context_, values, subquery(expr.args[1], values.size(), scope));
  }
  if (!is_row(tested)) {
    Exprs args{bind(tested, scope)};
    const std::size_t first_list_node = context_.node_count();
    for (const ast::Expr& member : std::span(expr.args).subspan(1)) args.push_back(bind(member, scope));
    return make_in_list(context_, std::move(args), first_list_node);
  }
  Exprs choices;
  for (const ast::Expr& row : std::span(expr.args).subspan(1))
    choices.push_back(row_comparison("=", tested, row, scope));
  return make_call(context_, "or", std::move(choices));
}

Expr* Binder::quantified(const ast::Expr& expr, Scope& scope) {
  const ast::Expr& comparison = expr.args[0];
  if (comparison.name == "<=>") fail(ErrorCode::syntax, "Syntax error: <=> takes no ANY or ALL", expr);
  Expr* tested = bind(comparison.args[0], scope);
  return make_quantified(context_, tested, comparison.name, expr.name == "for all",
                         subquery(comparison.args[1], 1, scope));
}

Expr* Binder::row_comparison(std::string_view name, const ast::Expr& left, const ast::Expr& right, Scope& scope) {
  const bool is_equality = name == "=" || name == "<=>";
  if (right.kind == Kind::subquery || (!is_equality && name != "<>")) {
    fail(ErrorCode::syntax, "pinbad supports only =, <> and IN between rows, and only IN with a subquery", left);
  }
  if (left.args.empty() || !is_row(right) || right.args.size() != left.args.size())
    wrong_width(left.args.size(), right);
  Exprs pairs;
  for (std::size_t i = 0; i < left.args.size(); ++i)
    pairs.push_back(make_call(context_, name, {bind(left.args[i], scope), bind(right.args[i], scope)}));
  return make_call(context_, is_equality ? "and" : "or", std::move(pairs));
}

Expr* Binder::aggregate(const ast::Expr& expr, Scope& scope) {
  const Scope::Clause clause = scope.clause;
  if (clause.stage == Stage::rows || scope.select->grouping == nullptr) {
    fail(clause.name == "group statement" ? ErrorCode::cannot_group_on : ErrorCode::misplaced_aggregate,
         "Invalid use of group function", expr);
  }
  scope.clause = {clause.name, Stage::rows, std::min(clause.aliases, Scope::Aliases::after_columns)};
  AggregateCall bound = aggregate_call(expr, scope);
  scope.clause = clause;

  Inputs inputs;
  for (const Expr* argument : bound.args) inputs |= argument->inputs;
  if (inputs.state && inputs.tables == 0)
    fail(ErrorCode::syntax, "pinbad does not support an aggregate of only an enclosing query's columns", expr);
  Aggregate* made = make_aggregate(context_, std::move(bound));
  scope.select->grouping->add(made);
  if (!expr.text.contains('?')) scope.grouped.emplace_back(expr.text, made);
  return lift(made, Stage::groups, scope);
}

AggregateCall Binder::aggregate_call(const ast::Expr& expr, Scope& scope) {
  AggregateCall bound{.name = expr.name, .distinct = expr.distinct};
  const bool counts_rows = expr.name == "count" && expr.args.size() == 1 && expr.args[0].kind == Kind::star &&
                           expr.args[0].qualifiers.empty();
  if (expr.name == "count" && expr.args.empty())
    fail(ErrorCode::syntax, "Syntax error: COUNT needs * or an expression", expr);
  if (counts_rows) return bound;
  for (const ast::Expr& argument : expr.args) {
    if (argument.is_call("with separator")) {
      bound.separator = argument.args[0].name;
    } else if (is_ordering(argument)) {
      const ast::Expr& key = argument.args[0];
      const std::uint64_t position = key.kind == Kind::literal && key.type == Type::integer ? std::stoull(key.name) : 0;
      const ast::Expr& meant = position >= 1 && position <= bound.args.size() ? expr.args[position - 1] : key;
      bound.order.push_back({bind(meant, scope), argument.name == "order descending"});
    } else {
      bound.args.push_back(bind(argument, scope));
    }
  }
  return bound;
}

Expr* Binder::window(const ast::Expr& expr, Scope& scope) {
  if (scope.clause.stage != Stage::windows || scope.in_window) {
    fail(ErrorCode::syntax, "A window function can stand only in the select list or ORDER BY, and not inside another",
         expr);
  }
  scope.in_window = true;
  WindowCall bound{.call = aggregate_call(expr.args[0], scope)};
  for (const ast::Expr& part : std::span(expr.args).subspan(1)) {
    if (part.is_call("rows between")) {
      bound.frame = {std::stoll(part.args[0].name), std::stoll(part.args[1].name)};
      continue;
    }
    Expr* key = bind(part.args[0], scope, {"window", Stage::windows, Scope::Aliases::after_columns});
    if (is_ordering(part)) {
      bound.order.push_back({key, part.name == "order descending"});
    } else {
      bound.partition.push_back(key);
    }
  }
  scope.in_window = false;
  return scope.select->windows->add(std::move(bound));
}

Subquery Binder::subquery(const ast::Expr& expr, std::optional<std::size_t> columns, Scope& scope) {
  Scope::Link link{&scope};
  Query* inner = query(*expr.select, &link);
  if (columns && inner->columns.size() != *columns) wrong_width(*columns, expr);
  return {inner, std::move(link.references)};
}

}  // namespace pinbad::sql
