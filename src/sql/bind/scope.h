#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "pinbad/sql/ast.h"
#include "sql/exec/select.h"

namespace pinbad::sql {

// A name in a FROM clause or a select list.
struct ScopeName {
  std::string_view name;
  RowSource* source = nullptr;  // It is a column of this, or else `expr`.
  std::size_t column = 0;
  const ast::Expr* expr = nullptr;
};

// What the names in one SELECT can mean.
struct Scope {
  // The stage of the SELECT whose rows an expression sees.
  enum class Stage : std::uint8_t { rows, groups, windows };
  enum class Aliases : std::uint8_t { hidden, after_columns, before_columns };

  static constexpr std::string_view kGroupBy = "group statement";
  static constexpr std::string_view kSelectList = "field list";

  // The place that is being bound.
  struct Clause {
    std::string_view name = kSelectList;  // As MySQL's messages call it.
    Stage stage = Stage::rows;
    Aliases aliases = Aliases::hidden;
  };

  // How a subquery sees the query around it.
  struct Link {
    Scope* outer;
    Exprs references;
  };

  SelectQuery* select = nullptr;
  Link* link = nullptr;
  Clause clause;
  bool in_window = false;
  std::vector<ScopeName> columns;  // What `*` and names without a table mean: USING leaves one column of two.
  std::vector<ScopeName> items;    // The select list, with `*` expanded.

  // What GROUP BY has, and the aggregates so far, with what gives their values.
  std::vector<std::pair<const ast::Expr*, Expr*>> grouped;
  std::vector<const Expr*> grouped_columns;

  Expr* subject = nullptr;  // Of a predicate: it stands for any column or tag.
};

}  // namespace pinbad::sql
