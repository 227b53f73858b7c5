#pragma once

#include "pinbad/sql/ast.h"
#include "sql/exec/query.h"

// Expressions over a subquery. Each runs its query once for each combination of the values that it takes
// from the enclosing query, which for most is once.
namespace pinbad::sql {

struct Subquery {
  Query* query;
  Exprs references;  // To the enclosing query, as that sees them.
};

[[nodiscard]] Expr* make_scalar(Context& context, const Subquery& subquery);  // Requires a query of one column.
[[nodiscard]] Expr* make_exists(Context& context, const Subquery& subquery);

// `tested comparison ANY (query)`, or ALL. IN is `= ANY`. Requires a column of the query for each tested value.
[[nodiscard]] Expr* make_quantified(Context& context, Exprs tested, ast::Operator comparison, bool all,
                                    const Subquery& subquery);

}  // namespace pinbad::sql
