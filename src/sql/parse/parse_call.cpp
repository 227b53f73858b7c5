#include <algorithm>

#include "pinbad/base/text.h"
#include "sql/parse/parser.h"

namespace pinbad::sql {
namespace {

using Kind = ast::Expr::Kind;
using Op = ast::Operator;

}  // namespace

ast::Expr Parser::call() {
  const auto nesting = nest(1);  // With that of its argument: a call takes twice the stack of an operator.
  const char* start = here();
  ast::Expr expr{.kind = Kind::call, .name = to_lower(as_utf8(take().text))};
  if (expr.name == "exists") {
    expr.kind = Kind::exists;
    add(expr, parenthesized());
    if (expr.args[0].kind != Kind::subquery) fail_at(expr.args[0].text.data(), "Syntax error: expected SELECT");
  } else {
    if (expr.name == "row") expr.kind = Kind::row;
    expect("(");
    if (!at(")")) arguments(expr);
    expect(")");
  }
  expr.text = since(start);
  if (expr.name == "tag") tag_arguments(expr);
  if (at("within group")) unsupported("WITHIN GROUP (use PERCENTILE(x, 95))");
  if (expr.kind == Kind::call && accept("over")) {
    if (!expr.clauses) expr.clauses = std::make_shared<ast::CallClauses>();
    window(*expr.clauses);
    expr.text = since(start);
  }
  if (!expr.clauses) return expr;
  for (const auto* keys : {&expr.clauses->order_by, &expr.clauses->partition_by, &expr.clauses->window_order}) {
    for (const ast::Ordering& key : *keys) expr.height = std::max(expr.height, checked_height(key.expr.height + 1));
  }
  return expr;
}

void Parser::arguments(ast::Expr& call) {
  const auto is = [&](std::string_view function) { return call.name == function; };
  if (is("cast") || is("convert")) {
    call.kind = Kind::operation;
    add_expression(call);
    if (is("convert") && accept("using")) {
      call.op = to_lower(any_word()) == "binary" ? Op::cast_binary : Op::cast_char;
    } else {
      expect(is("cast") ? "as" : ",");
      cast_type(call);
    }
  } else if (is("trim")) {
    trim_arguments(call);
  } else if (is("extract")) {
    add_word(call);
    expect("from");
    add_expression(call);
  } else if (is("position")) {
    add_expression(call, kBitOr);  // It stops before IN.
    expect("in");
    add_expression(call);
  } else {
    if (is("timestampdiff") || is("timestampadd")) {
      add_word(call);
      expect(",");
    }
    argument_list(call);
  }
}

void Parser::argument_list(ast::Expr& call) {
  const bool substring = call.name == "substring" || call.name == "substr" || call.name == "mid";
  const bool moves_date =
      call.name == "date_add" || call.name == "date_sub" || call.name == "adddate" || call.name == "subdate";
  call.distinct = accept("distinct");
  if (!call.distinct) accept("all");
  do {
    if (moves_date && call.args.size() == 1 && at("interval")) {
      add_interval(call);
    } else if (at("*")) {
      call.args.push_back({.kind = Kind::star, .text = take().text});
    } else {
      add_expression(call);
    }
  } while (accept(",") || (substring && accept(call.args.size() == 1 ? "from" : "for")));

  if (call.name == "char" && accept("using")) any_word();
  if (call.name != "group_concat") return;
  call.clauses = std::make_shared<ast::CallClauses>();
  if (accept("order by")) call.clauses->order_by = orderings();
  if (accept("separator")) call.clauses->separator = string();
  if (at("limit")) unsupported("LIMIT in GROUP_CONCAT");
}

void Parser::cast_type(ast::Expr& call) {
  call.op = [this] {
    if (accept_any({"signed", "integer", "int"})) return Op::cast_signed;
    if (accept("unsigned")) return Op::cast_unsigned;
    if (accept_any({"decimal", "dec"})) return Op::cast_decimal;
    if (accept_any({"double", "real"})) return Op::cast_double;
    if (accept("float")) return Op::cast_float;
    if (accept_any({"char", "nchar", "varchar"})) return Op::cast_char;
    if (accept("binary")) return Op::cast_binary;
    if (accept("date")) return Op::cast_date;
    if (accept("datetime")) return Op::cast_datetime;
    if (accept("time")) return Op::cast_time;
    expected("SIGNED, UNSIGNED, DECIMAL, DOUBLE, CHAR, BINARY, DATE, DATETIME or TIME");
  }();
  accept_any({"integer", "int", "precision"});
  if (accept("(")) {
    do {
      const char* start = here();
      add(call, {.kind = Kind::number, .number = Value::of_integer(small_number()), .text = since(start)});
    } while (accept(","));
    expect(")");
  }
  if (accept_any({"character set", "charset"}) && to_lower(any_word()) == "binary") call.op = Op::cast_binary;
}

// TRIM([[LEADING | TRAILING | BOTH] [what] FROM] text) becomes a call of (text[, what]).
void Parser::trim_arguments(ast::Expr& call) {
  call.name = at("leading") ? "ltrim" : at("trailing") ? "rtrim" : "trim";
  const bool sided = accept_any({"leading", "trailing", "both"});
  if (!sided || !at("from")) add_expression(call);
  if (!sided && !at("from")) return;
  expect("from");
  add_expression(call);
  std::ranges::reverse(call.args);
}

// In TAG(table, 'name') the table was parsed as a column.
void Parser::tag_arguments(ast::Expr& call) const {
  call.kind = Kind::tag;
  if (call.args.size() == 2 && call.args[0].kind == Kind::column) {
    call.qualifiers = {call.args[0].name};
    call.args.erase(call.args.begin());
  }
  if (call.args.size() != 1 || call.args[0].kind == Kind::column || call.distinct)
    throw Error(ErrorCode::syntax,
                "Write TAG('name') or TAG(table, 'name'), not " + excerpt(call.text) + ": the name must be one string");
}

void Parser::add_interval(ast::Expr& call) {
  expect("interval");
  add_expression(call);
  if (peek().kind != Token::Kind::word) expected("a unit such as SECOND or DAY");
  add_word(call);
}

void Parser::window(ast::CallClauses& clauses) {
  clauses.over = true;
  if (!accept("(")) unsupported("named windows");
  for (bool more = accept("partition by"); more; more = accept(",")) clauses.partition_by.push_back({expression()});
  if (accept("order by")) clauses.window_order = orderings();
  if (at("range")) unsupported("RANGE frames (use ROWS)");
  if (accept("rows")) clauses.frame = frame();
  expect(")");
}

ast::Frame Parser::frame() {
  const auto end = [this]() -> std::int64_t {
    if (accept("current row")) return 0;
    const std::int64_t rows = accept("unbounded") ? UINT32_MAX : small_number();
    if (accept("preceding")) return -rows;
    expect("following");
    return rows;
  };
  const bool has_both = accept("between");
  const std::int64_t first = end();
  if (has_both) expect("and");
  return {first, has_both ? end() : 0};
}

ast::Expr Parser::case_expression() {
  const char* start = take().text.data();
  ast::Expr expr{.kind = Kind::operation, .op = at("when") ? Op::case_when : Op::case_value};
  if (!at("when")) add_expression(expr);
  do {
    expect("when");
    add_expression(expr);
    expect("then");
    add_expression(expr);
  } while (at("when"));
  if (accept("else")) {
    add_expression(expr);
  } else {
    expr.args.emplace_back().text = peek().text;
  }
  expect("end");
  expr.text = since(start);
  return expr;
}

}  // namespace pinbad::sql
