#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <utility>

#include "pinbad/base/number.h"
#include "pinbad/base/text.h"
#include "sql/parse/parser.h"
#include "sql/values/convert.h"
#include "sql/values/decimal.h"

// Nodes are built in place and passed by reference here: a temporary costs stack at every level of nesting.
namespace pinbad::sql {
namespace {

using Kind = ast::Expr::Kind;
using Op = ast::Operator;

struct OperatorSyntax {
  std::string_view spelling;
  ast::Operator op;
  int precedence;
};

constexpr auto kInfixOperators = std::to_array<OperatorSyntax>({
    {"or", Op::logical_or, kOr},
    {"||", Op::logical_or, kOr},
    {"xor", Op::logical_xor, kXor},
    {"and", Op::logical_and, kAnd},
    {"&&", Op::logical_and, kAnd},
    {"=", Op::equal, kComparison},
    {"<=>", Op::null_safe_equal, kComparison},
    {"<>", Op::not_equal, kComparison},
    {"!=", Op::not_equal, kComparison},
    {"<", Op::less, kComparison},
    {"<=", Op::less_or_equal, kComparison},
    {">", Op::greater, kComparison},
    {">=", Op::greater_or_equal, kComparison},
    {"|", Op::bit_or, kBitOr},
    {"&", Op::bit_and, kBitAnd},
    {"<<", Op::shift_left, kShift},
    {">>", Op::shift_right, kShift},
    {"+", Op::add, kSum},
    {"-", Op::subtract, kSum},
    {"*", Op::multiply, kProduct},
    {"/", Op::divide, kProduct},
    {"div", Op::whole_divide, kProduct},
    {"%", Op::modulo, kProduct},
    {"mod", Op::modulo, kProduct},
    {"^", Op::bit_xor, kBitXor},
});

constexpr auto kPrefixOperators = std::to_array<OperatorSyntax>({
    {"not", Op::logical_not, kNot},
    {"!", Op::logical_not, kPrefix},
    {"-", Op::negate, kPrefix},
    {"~", Op::bit_not, kPrefix},
    {"binary", Op::cast_binary, kPrefix},
});

// Functions that may go without parentheses.
constexpr auto kBareFunctions =
    std::to_array<std::string_view>({"current_timestamp", "current_date", "current_time", "current_user", "localtime",
                                     "localtimestamp", "utc_timestamp", "utc_date", "utc_time"});

const OperatorSyntax* find_operator(std::span<const OperatorSyntax> operators, const Token& token) {
  const auto found = std::ranges::find_if(operators, [&](const OperatorSyntax& o) { return token.is(o.spelling); });
  return found == operators.end() ? nullptr : &*found;
}

}  // namespace

void Parser::add(ast::Expr& call, ast::Expr&& argument) const {
  call.height = checked_height(std::max<std::size_t>(call.height, argument.height + 1));
  call.args.push_back(std::move(argument));
}

void Parser::add_word(ast::Expr& call) {
  const char* start = here();
  add(call, text_literal(to_lower(any_word()), start));
}

// Replaces `expr` by `outer`, with `expr` as its first argument.
void Parser::wrap(ast::Expr& expr, ast::Expr&& outer, const char* start) const {
  outer.text = since(start);
  add(outer, std::move(expr));
  expr = std::move(outer);
}

void Parser::wrap(ast::Expr& expr, Op op, const char* start) const {
  wrap(expr, {.kind = Kind::operation, .op = op}, start);
}

ast::Expr Parser::text_literal(std::string content, const char* start) const {
  return {.kind = Kind::text, .name = std::move(content), .text = since(start)};
}

// Parses as far as operators bind at least as tightly as `precedence`.
ast::Expr Parser::expression(int precedence) {
  const auto nesting = nest(1);
  const char* start = here();
  ast::Expr expr = prefixed();
  while (extend(expr, start, precedence)) expr.text = since(start);
  return expr;
}

bool Parser::extend(ast::Expr& left, const char* start, int precedence) {
  if (peek().kind == Token::Kind::end || at(",") || at(")")) return false;
  if (accept("collate")) {
    wrap(left, Op::collate, start);
    add_word(left);
    return true;
  }
  if (precedence <= kComparison && accept("is")) {
    extend_with_is(left, start);
    return true;
  }
  return extend_with_operator(left, start, precedence) ||
         (precedence <= kPredicate && extend_with_predicate(left, start));
}

bool Parser::extend_with_operator(ast::Expr& left, const char* start, int precedence) {
  if (pipes_as_concat_ && at("||")) {
    // A definition is stored as text, and read again without the session's mode.
    if (tokens_[0].is("create")) unsupported("|| in a definition while sql_mode has PIPES_AS_CONCAT (use CONCAT)");
    if (precedence > kConcat) return false;
    take();
    wrap(left, {.kind = Kind::call, .name = "concat"}, start);
    add_expression(left, kPrefix);
    return true;
  }
  const OperatorSyntax* found = find_operator(kInfixOperators, peek());
  if (found == nullptr || found->precedence < precedence) return false;
  const auto& [spelling, op, level] = *found;
  take();
  if (level == kSum && at("interval")) {
    wrap(left, {.kind = Kind::call, .name = op == Op::add ? "date_add" : "date_sub"}, start);
    add_interval(left);
    return true;
  }
  const bool continues_list = (level == kAnd || level == kOr) && left.is(op);
  if (!continues_list) wrap(left, op, start);
  const bool quantified = level == kComparison && (at("all (") || at("any (") || at("some ("));
  if (quantified) left.kind = take().is("all") ? Kind::all : Kind::any;
  add_expression(left, quantified ? kCollate : level + 1);
  if (quantified && left.args[1].kind != Kind::subquery)
    fail_at(left.args[1].text.data(), "Syntax error: expected SELECT");
  return true;
}

void Parser::extend_with_is(ast::Expr& left, const char* start) {
  const bool negated = accept("not");
  const Op test = at("true") ? Op::is_true : at("false") ? Op::is_false : Op::is_null;
  if (!accept_any({"null", "unknown", "true", "false"})) expected("NULL, TRUE or FALSE");
  wrap(left, test, start);
  if (negated) wrap(left, Op::logical_not, start);
}

bool Parser::extend_with_predicate(ast::Expr& left, const char* start) {
  const bool negated = accept("not");
  if (accept("in")) {
    wrap(left, Op::in, start);
    if (!at("(")) expected("'('");
    add_expression(left, kCollate);
    // What looks like a row is the list, unless it is the one row that a row is compared with.
    std::vector<ast::Expr>& args = left.args;
    if (args[1].kind == Kind::row && (args[0].kind != Kind::row || args[1].args[0].kind == Kind::row)) {
      std::vector<ast::Expr> list = std::move(args[1].args);
      list.insert(list.begin(), std::move(args[0]));
      args = std::move(list);
    }
  } else if (accept("between")) {
    wrap(left, Op::between, start);
    add_expression(left, kBitOr);
    expect("and");
    add_expression(left, kPredicate);
  } else if (accept("like")) {
    wrap(left, Op::like, start);
    add_expression(left, kBitOr);
    if (accept("escape")) add_expression(left, kPrefix);
  } else if (accept_any({"regexp", "rlike"})) {
    wrap(left, Op::regexp, start);
    add_expression(left, kBitOr);
  } else {
    if (negated) expected("IN, BETWEEN, LIKE or REGEXP");
    return false;
  }
  left.text = since(start);
  if (negated) wrap(left, Op::logical_not, start);
  return true;
}

ast::Expr Parser::prefixed() {
  if (accept("+")) return expression(kPrefix);
  const OperatorSyntax* found = find_operator(kPrefixOperators, peek());
  if (found == nullptr) return primary();
  const char* start = take().text.data();
  ast::Expr operand = expression(found->precedence);
  wrap(operand, found->op, start);
  return operand;
}

ast::Expr Parser::primary() {
  if (at("(")) return parenthesized();
  if (at("@") || at("@@")) return variable();
  if (at("case")) return case_expression();
  if (at("interval") && !peek(1).is("(")) return leading_interval();
  if (peek().kind == Token::Kind::word && peek(1).is("(")) return call();
  return leaf();
}

ast::Expr Parser::leaf() {
  if (std::optional<ast::Expr> value = literal()) return std::move(*value);
  const std::string_view text = peek().text;
  if (accept("?")) return {.kind = Kind::parameter, .number = Value::of_unsigned(parameter_count_++), .text = text};
  if (at_any(kBareFunctions)) return {.kind = Kind::call, .name = to_lower(take().text), .text = text};
  if (!at_name())
    expected(at("group") || at("order") ? "an expression (as a name, this word needs `backticks`)" : "an expression");
  return column();
}

ast::Expr Parser::parenthesized() {
  const char* start = here();
  expect("(");
  ast::Expr inner = at("select") || at("with") ? subquery() : expression();
  if (inner.kind == Kind::subquery && (at("union") || at("order by") || at("limit"))) continue_subquery(inner);
  if (at(",")) {
    wrap(inner, {.kind = Kind::row}, start);
    while (accept(",")) add_expression(inner);
  }
  expect(")");
  if (inner.kind == Kind::subquery || inner.kind == Kind::row) inner.text = since(start);
  return inner;
}

ast::Expr Parser::subquery() {
  std::shared_ptr<const ast::Select> query = select();
  return {.kind = Kind::subquery, .height = query->height, .select = query, .text = query->text};
}

// For ((SELECT ...) UNION ...), whose first part looked like a whole subquery.
void Parser::continue_subquery(ast::Expr& first) {
  first.select = select_after(std::const_pointer_cast<ast::Select>(first.select), first.text.data());
  first.height = first.select->height;
}

ast::Expr Parser::column() {
  const char* start = here();
  ast::Expr expr{.kind = Kind::column, .name = name()};
  while (expr.kind == Kind::column && expr.qualifiers.size() < 2 && accept(".")) {
    expr.qualifiers.push_back(std::exchange(expr.name, {}));
    if (accept("*")) {
      expr.kind = Kind::star;
    } else {
      expr.name = any_word();
    }
  }
  expr.text = since(start);
  return expr;
}

ast::Expr Parser::variable() {
  const char* start = here();
  ast::Expr expr{.kind = Kind::operation, .op = Op::user_variable};
  if (take().is("@@")) {
    expr.op = accept("global .") ? Op::global_variable : Op::session_variable;
    accept_any({"session .", "local ."});
  }
  add_word(expr);
  if (at(":=")) unsupported("assigning to a variable inside an expression (use SET, or a window function)");
  expr.text = since(start);
  return expr;
}

// An integer if one holds it, else a decimal, else a double. With an exponent it is always a double.
ast::Expr Parser::number() {
  const std::string_view text = take().text;
  const Value spelled = Value::of_text(text);
  const double size = to_real(spelled);
  if (size == DBL_MAX && !text.starts_with("1.79769"))
    lexer_.fail(text.data(), "DOUBLE value is out of range", ErrorCode::out_of_range);
  const auto whole = parse_number<std::uint64_t>(text);
  Type type = !whole ? Type::decimal : *whole > INT64_MAX ? Type::unsigned_integer : Type::integer;
  if (text.find_first_of("eE") != std::string_view::npos || size >= std::pow(10.0, decimal::kDigits)) type = Type::real;
  return {.kind = Kind::number, .number = convert(spelled, type), .text = text};
}

std::optional<ast::Expr> Parser::literal() {
  const char* start = here();
  const std::string_view text = peek().text;
  if (peek().kind == Token::Kind::number) return number();
  if (peek().kind == Token::Kind::string) return text_literal(string(), start);
  if (peek().kind == Token::Kind::hex) {
    const std::string_view digits = text.substr(2, text.size() - (take().text.ends_with('\'') ? 3 : 2));
    return ast::Expr{.kind = Kind::hex, .name = as_utf8(digits), .text = text};
  }
  if (accept("null")) return ast::Expr{.text = text};
  if (at("true") || at("false"))
    return ast::Expr{.kind = Kind::number, .number = of_bool(take().is("true")), .text = text};
  const bool is_word = peek().kind == Token::Kind::word;
  if (is_word && text.size() > 2 && text.starts_with("0b") && text.find_first_not_of("01", 2) == std::string_view::npos)
    unsupported("bit literals");
  if (is_word && text.starts_with('_') && peek(1).kind == Token::Kind::hex)
    unsupported("a character set before a hex literal");
  if (peek(1).kind != Token::Kind::string) return std::nullopt;

  if (accept_any({"n", "_utf8", "_utf8mb3", "_utf8mb4", "_latin1", "_ascii"})) return text_literal(string(), start);
  const bool is_prefix = is_word && text.data() + text.size() == peek(1).text.data();
  if (is_prefix && at("b")) unsupported("bit literals");
  if (is_prefix && text.starts_with('_') && !at("_binary")) unsupported("text in this character set");
  if (!accept_any({"date", "time", "timestamp", "_binary"})) return std::nullopt;
  ast::Expr expr = text_literal(string(), start);
  if (text.starts_with('_')) {
    wrap(expr, Op::cast_binary, start);
  } else {
    wrap(expr, {.kind = Kind::call, .name = to_lower(text)}, start);
  }
  return expr;
}

// INTERVAL n unit + date
ast::Expr Parser::leading_interval() {
  const char* start = here();
  ast::Expr sum{.kind = Kind::call, .name = "date_add"};
  add_interval(sum);
  expect("+");
  add_expression(sum, kProduct);
  std::ranges::rotate(sum.args, sum.args.end() - 1);
  sum.text = since(start);
  return sum;
}

}  // namespace pinbad::sql
