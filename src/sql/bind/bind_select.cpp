#include <algorithm>
#include <unordered_set>
#include <utility>

#include <fmt/core.h>

#include "pinbad/base/text.h"
#include "sql/bind/binder.h"
#include "sql/expr/call.h"
#include "sql/limits.h"
#include "sql/parse/parser.h"
#include "sql/session/schema.h"
#include "sql/session/state.h"

namespace pinbad::sql {
namespace {

using Kind = ast::Expr::Kind;
using Stage = Scope::Stage;
using Aliases = Scope::Aliases;
using JoinKind = ast::TableRef::Join;

// A view's syntax tree, with the text that it points into.
struct ParsedView final : Node {
  std::string text;
  ast::Statement statement;
};

bool has_window(const ast::Expr& expr) {
  return expr.is_call("over window") || std::ranges::any_of(expr.args, has_window);
}

// The call under OVER is a window function, whatever its name.
bool has_aggregate(const ast::Expr& expr) {
  if (expr.is_call("over window")) {
    return std::ranges::any_of(expr.args,
                               [](const ast::Expr& part) { return std::ranges::any_of(part.args, has_aggregate); });
  }
  return (expr.kind == Kind::call && is_aggregate(expr.name)) || std::ranges::any_of(expr.args, has_aggregate);
}

// In the select list, HAVING or ORDER BY.
bool has_any(const ast::Select& select, bool (*test)(const ast::Expr&)) {
  return std::ranges::any_of(select.items, test, &ast::SelectItem::expr) ||
         std::ranges::any_of(select.order_by, test, &ast::Ordering::expr) || (select.having && test(*select.having));
}

// The select item that a number in GROUP BY or ORDER BY means; null if `expr` is no number.
const Named* item_at(const ast::Expr& expr, const Scope& scope) {
  if (expr.kind != Kind::literal || expr.type != Type::integer || expr.text != expr.name) return nullptr;
  const std::uint64_t position = std::stoull(expr.name);
  if (position < 1 || position > scope.items.size()) {
    throw Error(ErrorCode::unknown_column, fmt::format("Unknown column '{}' in '{}'", expr.name, scope.clause.name));
  }
  return &scope.items[position - 1];
}

void add_columns(Source& source, std::vector<Named>& names) {
  for (std::size_t i = 0; i < source.column_count(); ++i) names.push_back({source.column_name(i), &source, i});
}

void require_distinct_names(const Query& query) {
  std::unordered_set<std::string> seen;
  for (const QueryColumn& column : query.columns) {
    if (!seen.insert(to_lower(column.name)).second)
      throw Error(ErrorCode::duplicate_column, fmt::format("Duplicate column name '{}'", column.name));
  }
}

// Moves the one column of that name out of `columns`.
Named take_column(std::vector<Named>& columns, std::string_view name) {
  const auto is_it = [&](const Named& column) { return same_name(column.name, name); };
  const auto matches = std::ranges::count_if(columns, is_it);
  if (matches == 0)
    throw Error(ErrorCode::unknown_column, fmt::format("Unknown column '{}' in 'from clause'", excerpt(name)));
  if (matches > 1)
    throw Error(ErrorCode::ambiguous_column, fmt::format("Column '{}' in from clause is ambiguous", name));
  const Named taken = *std::ranges::find_if(columns, is_it);
  std::erase_if(columns, is_it);
  return taken;
}

}  // namespace

Binder::Binder(Context& context, Schema* schema, std::span<const Value> parameters)
    : context_(context), schema_(schema), parameters_(parameters) {}

Query* Binder::bind_result(const ast::Select& select, std::uint64_t default_limit) {
  Select* result = query(select, nullptr);
  if (!select.limit) result->limit = default_limit;
  for (std::size_t i = 0; i < result->columns.size(); ++i) {
    if (result->columns[i].shape.type != Type::histogram) continue;
    result->outputs[i] = coerce(context_, result->outputs[i], Type::text);
    result->columns[i].shape = result->outputs[i]->shape;
  }
  return result;
}

Query* Binder::bind_view(const TableInfo& view) {
  auto* parsed = context_.make<ParsedView>();
  parsed->text = view.view_select;
  parsed->statement = Parser(parsed->text, &context_).statement();
  std::string outer_database = std::exchange(view_database_, view.name.database);
  Query* bound = query(std::get<ast::Select>(parsed->statement.body), nullptr);
  view_database_ = std::move(outer_database);
  return bound;
}

// A table that is mentioned many times is read once, since each reading may be a copy of it.
void Binder::open_tables() {
  std::vector<TableRead> reads;
  std::vector<std::size_t> places;
  for (const Source* source : tables_) {
    auto read = std::ranges::find(reads, source->table, &TableRead::table);
    if (read == reads.end()) {
      read = reads.insert(read, {source->table, std::vector<bool>(source->column_count()), source->top});
    } else {
      read->top.reset();
    }
    for (const Field* field : source->fields) {
      if (field->column != Field::kTag) read->columns[field->column] = true;
    }
    places.push_back(read - reads.begin());
  }
  std::vector<std::shared_ptr<const Rows>> rows;
  std::ranges::move(schema_->read(reads), std::back_inserter(rows));
  for (std::size_t i = 0; i < tables_.size(); ++i) tables_[i]->rows = rows[places[i]];
  tables_.clear();
}

Select* Binder::query(const ast::Select& syntax, Scope::Link* link) {
  const Nesting nesting(*this, limits::kDepthOfSelect);
  Scope scope{.select = context_.make<Select>(context_), .link = link};
  Select& select = *scope.select;
  if (syntax.parts.empty()) {
    bind_from(syntax, scope);
    expand_items(syntax, scope);
  } else {
    bind_union(syntax, scope);
  }
  if (syntax.where) select.join.require(bind(*syntax.where, scope, {"where clause"}));
  if (!syntax.group_by.empty() || has_any(syntax, has_aggregate)) bind_grouping(syntax, scope);
  if (has_any(syntax, has_window)) select.windows = context_.make<Windows>(context_);

  const Stage last_stage = select.windows != nullptr ? Stage::windows : Stage::groups;
  scope.clause = {"field list", last_stage};
  bind_outputs(scope);
  if (syntax.having)
    select.having = bind(*syntax.having, scope, {"having clause", Stage::groups, Aliases::before_columns});
  scope.clause = {"order clause", last_stage, Aliases::after_columns};
  bind_order(syntax, scope);
  select.distinct = syntax.distinct;
  if (syntax.limit) select.limit = count(*syntax.limit, scope);
  if (syntax.offset) select.offset = count(*syntax.offset, scope);
  select.hint_top_rows();
  return &select;
}

// A UNION is the one table of a SELECT *, which does its ORDER BY and LIMIT.
void Binder::bind_union(const ast::Select& syntax, Scope& scope) {
  auto* whole = context_.make<Union>(context_);
  for (const ast::UnionPart& part : syntax.parts) whole->add(query(*part.select, scope.link), !part.all);
  whole->finish();
  auto* source = context_.make<Source>(context_, "", 0, false);
  source->query = whole;
  source->correlated = scope.link != nullptr && !scope.link->references.empty();
  scope.select->join.sources = {source};
  add_columns(*source, scope.columns);
  scope.items = scope.columns;
}

void Binder::bind_from(const ast::Select& syntax, Scope& scope) {
  if (syntax.from.size() > limits::kJoinTables)
    throw Error(ErrorCode::too_many_tables, fmt::format("Too many tables: a join can have {}", limits::kJoinTables));
  std::vector<Source*>& sources = scope.select->join.sources;
  std::size_t first_column = 0;  // Of the tables since the last comma.
  for (std::size_t i = 0; i < syntax.from.size(); ++i) {
    const ast::TableRef& table = syntax.from[i];
    if (table.join == JoinKind::comma) first_column = scope.columns.size();
    const bool before_right_join = i + 1 < syntax.from.size() && syntax.from[i + 1].join == JoinKind::right;
    sources.push_back(bind_table(table, table.join == JoinKind::left || before_right_join, scope));
    const Source* outer = table.join == JoinKind::left    ? sources[i]
                          : table.join == JoinKind::right ? sources[i - 1]
                                                          : nullptr;
    context_.charge(2 * sources[i]->column_count() * sizeof(Named));
    if (table.natural || !table.using_columns.empty()) {
      join_on_shared_columns(table, first_column, outer, scope);
    } else {
      add_columns(*sources[i], scope.columns);
    }
    if (table.on) scope.select->join.require(bind(*table.on, scope, {"on clause"}), outer);
  }
}

Source* Binder::bind_table(const ast::TableRef& table, bool outer, Scope& scope) {
  const std::vector<Source*>& others = scope.select->join.sources;
  auto* source = context_.make<Source>(context_, table.alias, others.size(), outer);
  if (table.select) {
    source->query = query(*table.select, nullptr);
    require_distinct_names(*source->query);
  } else {
    const TableName name{table.name.database.empty() ? view_database_ : table.name.database, table.name.table};
    source->table = schema_->require(context_.session().qualified(name));
    if (!source->table->info().view_select.empty()) {
      source->query = bind_view(source->table->info());
    } else if (++table_count_ <= limits::kStatementTables) {
      tables_.push_back(source);
    } else {
      throw Error(ErrorCode::too_many_tables,
                  fmt::format("Too many tables: a statement can mention {}", limits::kStatementTables));
    }
  }
  const auto database_of = [](const Source* s) {
    return s->table ? std::string_view(s->table->info().name.database) : "";
  };
  if (std::ranges::any_of(others, [&](const Source* other) {
        return other->alias == source->alias && database_of(other) == database_of(source);
      })) {
    throw Error(ErrorCode::duplicate_table, fmt::format("Not unique table/alias: '{}'", excerpt(source->alias)));
  }
  return source;
}

// USING and NATURAL: each shared column is left once, and comes first.
void Binder::join_on_shared_columns(const ast::TableRef& table, std::size_t first_column, const Source* outer,
                                    Scope& scope) {
  std::vector<Named> left(scope.columns.begin() + static_cast<std::ptrdiff_t>(first_column), scope.columns.end());
  std::vector<Named> right;
  add_columns(*scope.select->join.sources.back(), right);
  if (table.join == JoinKind::right) std::swap(left, right);

  std::vector<std::string_view> shared(table.using_columns.begin(), table.using_columns.end());
  for (const Named& column : table.natural ? std::span(left) : std::span<Named>()) {
    context_.tick(right.size());
    if (std::ranges::any_of(right, [&](const Named& other) { return same_name(other.name, column.name); }))
      shared.push_back(column.name);
  }
  std::vector<Named> kept;
  for (const std::string_view name : shared) {
    context_.tick(left.size() + right.size());
    const Named& a = kept.emplace_back(take_column(left, name));
    const Named b = take_column(right, name);
    scope.select->join.require(make_call(context_, "=", {a.source->column(a.column), b.source->column(b.column)}),
                               outer);
  }
  std::ranges::sort(kept, {}, [](const Named& column) { return std::pair(column.source->bit, column.column); });
  scope.columns.resize(first_column);
  for (const auto* part : {&kept, &left, &right}) scope.columns.insert(scope.columns.end(), part->begin(), part->end());
}

void Binder::expand_items(const ast::Select& syntax, Scope& scope) {
  const std::vector<Source*>& sources = scope.select->join.sources;
  const auto is_invisible = [](const Named& item) {
    const Source* source = item.source;
    return source != nullptr && source->query == nullptr && source->table->info().columns[item.column].invisible;
  };
  for (const auto& [expr, name, has_alias] : syntax.items) {
    const std::ptrdiff_t before = std::ssize(scope.items);
    if (expr.kind != Kind::star) {
      scope.items.push_back({.name = name, .expr = &expr});
    } else if (expr.qualifiers.empty()) {
      if (sources.empty()) throw Error(ErrorCode::no_tables, "No tables used");
      scope.items.insert(scope.items.end(), scope.columns.begin(), scope.columns.end());
    } else {
      const auto source = std::ranges::find_if(sources, [&](const Source* s) { return is_named(*s, expr.qualifiers); });
      if (source == sources.end())
        throw Error(ErrorCode::bad_table, fmt::format("Unknown table '{}'", excerpt(expr.qualifiers.back())));
      add_columns(**source, scope.items);
    }
    const auto visible_end = std::remove_if(scope.items.begin() + before, scope.items.end(), is_invisible);
    scope.items.erase(visible_end, scope.items.end());
    if (scope.items.size() > limits::kColumns)
      throw Error(ErrorCode::syntax, fmt::format("Too many columns: a result can have {}", limits::kColumns));
  }
}

void Binder::bind_grouping(const ast::Select& syntax, Scope& scope) {
  scope.clause = {"group statement", Stage::rows, Aliases::after_columns};
  std::vector<SortExpr> keys;
  std::vector<const ast::Expr*> written;
  for (const auto& [expr, descending] : syntax.group_by) {
    const Named* named = item_at(expr, scope);
    keys.push_back({named != nullptr ? item(*named, scope) : bind(expr, scope), descending});
    const bool is_column = dynamic_cast<Field*>(keys.back().expr) != nullptr;
    if (is_column) scope.grouped_columns.push_back(keys.back().expr);
    if (named == nullptr && !is_column) named = find_item(expr, scope);
    written.push_back(is_column ? nullptr : named != nullptr ? named->expr : &expr);
  }
  scope.select->grouping = context_.make<Grouping>(context_, keys, syntax.rollup, syntax.order_by.empty());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    // A key is settled, so it cannot stand in for a quotient inside a larger expression.
    const bool stands_in =
        written[i] != nullptr && !written[i]->text.contains('?') && (keys[i].expr->settled || syntax.rollup);
    if (stands_in) scope.grouped.emplace_back(written[i]->text, scope.select->grouping->key(i));
  }
}

void Binder::bind_outputs(Scope& scope) {
  for (const Named& named : scope.items) {
    Expr* output = settle(context_, item(named, scope));
    context_.charge(2 * sizeof(QueryColumn) + named.name.size());
    scope.select->outputs.push_back(output);
    scope.select->columns.push_back({std::string(named.name), output->shape, dynamic_cast<Field*>(output)});
  }
}

void Binder::bind_order(const ast::Select& syntax, Scope& scope) {
  Exprs& outputs = scope.select->outputs;
  for (const auto& [expr, descending] : syntax.order_by) {
    context_.tick(scope.items.size());
    const Named* named = item_at(expr, scope);
    if (named == nullptr) named = find_item(expr, scope);
    if (named == nullptr) outputs.push_back(settle(context_, bind(expr, scope)));
    const std::size_t column = named != nullptr ? named - scope.items.data() : outputs.size() - 1;
    scope.select->order.push_back({column, outputs[column]->shape.collation, descending});
  }
  // Groups that tie follow their keys, so that a dashboard's rows do not swap places from one refresh to the next.
  for (std::size_t i = 0; !syntax.order_by.empty() && i < syntax.group_by.size(); ++i) {
    outputs.push_back(lift(scope.select->grouping->key(i), Stage::groups, scope));
    scope.select->order.push_back({outputs.size() - 1, outputs.back()->shape.collation});
  }
}

// Drivers bind LIMIT ? as an integer, a double or a string.
std::uint64_t Binder::count(const ast::Expr& expr, Scope& scope) {
  const Value value = bind(expr, scope)->eval();
  const Int128 whole = value.is_null() ? 0 : to_whole(value);
  if (whole < 0) throw Error(ErrorCode::wrong_arguments, "Incorrect arguments to LIMIT");
  return static_cast<std::uint64_t>(std::min<Int128>(whole, UINT64_MAX));
}

}  // namespace pinbad::sql
