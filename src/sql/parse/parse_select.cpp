#include <algorithm>
#include <utility>

#include "pinbad/base/text.h"
#include "sql/limits.h"
#include "sql/parse/parser.h"

namespace pinbad::sql {
namespace {

using Kind = ast::Expr::Kind;
using Join = ast::TableRef::Join;

// `source` is the whole item, with any parentheses around it.
std::string default_name(const ast::Expr& expr, std::string_view source) {
  if (expr.kind == Kind::column || expr.kind == Kind::text)
    return expr.name.substr(std::min(expr.name.find_first_not_of(" \t\r\n"), expr.name.size()));
  if (expr.kind != Kind::null && expr.kind != Kind::number) return as_utf8(cut_utf8(source, limits::kAliasBytes));
  return expr.text[0] > '9' ? to_upper(expr.text) : std::string(expr.text);  // NULL, TRUE and FALSE are in capitals.
}

}  // namespace

bool Parser::at_select() const {
  std::size_t ahead = 0;
  while (peek(ahead).is("(")) ++ahead;
  return peek(ahead).is("select") || peek(ahead).is("with");
}

std::shared_ptr<ast::Select> Parser::select() {
  const auto nesting = nest(limits::kDepthOfSelect);
  const char* start = here();
  const std::size_t outer_with = with_.size();
  if (accept("with")) with_clause();
  const bool closed = at("(");
  std::shared_ptr<ast::Select> query = select_after(select_term(), start, closed);
  with_.resize(outer_with);
  return query;
}

// Parses what may follow the first term of a query. That term is `closed` if it stood in parentheses.
std::shared_ptr<ast::Select> Parser::select_after(std::shared_ptr<ast::Select> first, const char* start, bool closed) {
  std::shared_ptr<ast::Select> query = std::move(first);
  const bool ordered_twice = closed && (at("order by") || at("limit"));
  if (at("union") || ordered_twice) {
    auto whole = std::make_shared<ast::Select>();
    whole->parts.push_back({.select = std::move(query), .all = true});
    while (accept("union")) {
      const bool all = accept("all");
      if (!all) accept("distinct");
      whole->parts.push_back({.select = select_term(), .all = all});
    }
    query = std::move(whole);
  }
  if (at("intersect") || at("except")) unsupported("INTERSECT and EXCEPT (use IN or NOT IN)");
  if (accept("order by")) query->order_by = orderings();
  limit_clause(query->limit, query->offset);
  into_clause();
  accept_any({"for update", "for share", "lock in share mode"});
  measure(*query, start);
  return query;
}

// A SELECT that is a whole statement, and so may have INTO.
Parser::Body Parser::select_statement() {
  into_.emplace();
  counts_found_rows_ = false;
  ast::Select query = std::move(*select());
  std::vector<std::string> variables = *std::exchange(into_, std::nullopt);
  if (!variables.empty()) return ast::SelectInto{std::move(query), std::move(variables)};
  query.counts_found_rows = counts_found_rows_;
  return query;
}

void Parser::into_clause() {
  if (!at("into")) return;
  if (!at("into @") || !into_ || !into_->empty() || depth_ > limits::kDepthOfSelect) unsupported("SELECT ... INTO");
  take();
  do {
    expect("@");
    into_->push_back(to_lower(new_name(ErrorCode::syntax, "variable")));
  } while (accept(","));
}

ast::SelectInto Parser::do_statement() {
  ast::SelectInto statement;
  do {
    select_item(statement.select);
  } while (accept(","));
  return statement;
}

void Parser::with_clause() {
  if (at("recursive")) unsupported("WITH RECURSIVE");
  do {
    if (with_.size() == limits::kStatementTables) fail_at(here(), "Too many tables in WITH");
    std::string table = name();
    if (at("(")) unsupported("a column list here (name the columns with AS)");
    expect("as (");
    std::shared_ptr<const ast::Select> query = select();
    with_.emplace_back(std::move(table), std::move(query));
    expect(")");
  } while (accept(","));
}

std::shared_ptr<ast::Select> Parser::select_term() {
  const char* start = here();
  if (accept("(")) {
    std::shared_ptr<ast::Select> inner = select();
    expect(")");
    return inner;
  }
  expect("select");
  auto query = std::make_shared<ast::Select>();
  do {
    for (; at("distinct") || at("distinctrow") || at("sql_calc_found_rows"); take())
      (at("sql_calc_found_rows") ? counts_found_rows_ : query->distinct) = true;
  } while (accept_any({"all", "high_priority", "straight_join", "sql_no_cache", "sql_cache", "sql_small_result",
                       "sql_big_result", "sql_buffer_result"}));
  do {
    select_item(*query);
  } while (accept(","));
  into_clause();
  if (accept("from") && !accept("dual")) from_clause(query->from);
  optional_clause("where", query->where);
  if (accept("group by")) {
    query->group_by = orderings();
    query->rollup = accept("with rollup");
  }
  optional_clause("having", query->having);
  if (at("window")) unsupported("named windows");
  measure(*query, start);
  return query;
}

void Parser::select_item(ast::Select& select) {
  const char* start = here();
  ast::SelectItem& item = select.items.emplace_back();
  if (accept("*")) {
    item.expr.kind = Kind::star;
    item.expr.text = since(start);
    return;
  }
  item.expr = expression();
  if (item.expr.kind == Kind::star) return;
  const std::string_view source = since(start);
  const bool has_alias = accept("as") || at_name() || peek().kind == Token::Kind::string;
  item.name = cut_utf8(has_alias ? any_word() : default_name(item.expr, source), limits::kAliasBytes);
}

void Parser::from_clause(std::vector<ast::TableRef>& tables) {
  const auto nesting = nest(1);
  do {
    const std::size_t first = tables.size();
    if (at("(") && !at_derived_table()) {
      take();
      from_clause(tables);
      expect(")");
    } else {
      table_factor(tables.emplace_back());
    }
    while (join_operator(tables)) {
      if (tables.back().join == Join::right && tables.size() != first + 2) {
        unsupported("RIGHT JOIN after another join (use LEFT JOIN)");
      }
      if (at("(") && !at_derived_table()) unsupported("joining to a join in parentheses (use a derived table)");
      table_factor(tables.back());
      join_condition(tables.back());
    }
  } while (accept(","));
}

// Tells `((SELECT ...) UNION ...) t` from `((SELECT ...) t JOIN ...)`: only a derived table has an alias after it.
bool Parser::at_derived_table() {
  if (!at_select()) return false;
  if (!peek(1).is("(")) return true;
  const std::size_t start = next_;
  skip_parentheses();
  const bool named = at("as") || at_name();
  next_ = start;
  return named;
}

// If a join follows, adds a table for it.
bool Parser::join_operator(std::vector<ast::TableRef>& tables) {
  if (at("full join") || at("full outer")) unsupported("FULL JOIN");
  const bool natural = accept("natural");
  Join join = Join::inner;
  if (accept_any({"left join", "left outer join"})) {
    join = Join::left;
  } else if (accept_any({"right join", "right outer join"})) {
    join = Join::right;
  } else if (!accept_any({"join", "inner join", "cross join", "straight_join"})) {
    if (natural) expected("JOIN");
    return false;
  }
  tables.emplace_back().join = join;
  tables.back().natural = natural;
  return true;
}

void Parser::table_factor(ast::TableRef& table) {
  if (at("lateral (")) unsupported("LATERAL");
  if (accept("(")) {
    table.select = select();
    expect(")");
  } else {
    table.name = table_name();
    const auto with = std::find_if(with_.rbegin(), with_.rend(),
                                   [&](auto& w) { return equals_ignoring_case(w.first, table.name.table); });
    if (table.name.database.empty() && with != with_.rend()) table.select = with->second;
  }
  if (at("full join") || at("full outer")) unsupported("FULL JOIN");
  table.alias = accept("as") || at_name() ? name() : table.name.table;
  if (table.select && table.alias.empty()) expected("an alias for the derived table");
  if (at("(")) unsupported("a column list here (name the columns with AS)");
  while (accept_any({"use index", "use key", "force index", "force key", "ignore index", "ignore key"})) {
    accept_any({"for join", "for order by", "for group by"});
    skip_parentheses();
  }
}

void Parser::join_condition(ast::TableRef& table) {
  if (table.natural) return;
  if (accept("using (")) {
    do {
      table.using_columns.push_back(name());
    } while (accept(","));
    expect(")");
    return;
  }
  optional_clause("on", table.on);
  if (!table.on && table.join != Join::inner) expected("ON or USING");
}

void Parser::optional_clause(std::string_view words, std::optional<ast::Expr>& clause) {
  if (accept(words)) clause = expression();
}

std::vector<ast::Ordering> Parser::orderings() {
  std::vector<ast::Ordering> list;
  do {
    list.emplace_back().expr = expression();
    list.back().descending = !accept("asc") && accept("desc");
  } while (accept(","));
  return list;
}

void Parser::limit_clause(std::optional<ast::Expr>& limit, std::optional<ast::Expr>& offset) {
  const auto count = [this] {
    const bool digits =
        peek().kind == Token::Kind::number && peek().text.find_first_of(".eE") == std::string_view::npos;
    if (!digits && !at("?")) expected("a whole number");
    return leaf();
  };
  if (!accept("limit")) return;
  limit = count();
  if (accept(",")) {
    offset = std::exchange(limit, count());
  } else if (accept("offset")) {
    offset = count();
  }
}

// Fills in `text` and `height`.
void Parser::measure(ast::Select& select, const char* start) const {
  std::uint16_t height = 0;
  const auto include = [&](const auto& tree) { height = std::max(height, tree.height); };
  for (const ast::UnionPart& part : select.parts) include(*part.select);
  for (const ast::SelectItem& item : select.items) include(item.expr);
  for (const ast::TableRef& table : select.from) {
    if (table.select) include(*table.select);
    if (table.on) include(*table.on);
  }
  if (select.where) include(*select.where);
  if (select.having) include(*select.having);
  for (const ast::Ordering& ordering : select.group_by) include(ordering.expr);
  for (const ast::Ordering& ordering : select.order_by) include(ordering.expr);
  select.height = checked_height(height + limits::kDepthOfSelect);
  select.text = since(start);
}

}  // namespace pinbad::sql
