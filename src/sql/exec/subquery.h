#pragma once

#include <string_view>

#include "sql/exec/query.h"

// Expressions over a subquery. Each runs its query once for each combination of the values that it takes
// from the enclosing query, which for most is once.
namespace pinbad::sql {

struct Subquery {
  Query* query;
  Exprs references;  // To the enclosing query, as that sees them.
};

// These require a query of one column, or of as many as `tested` has.
[[nodiscard]] Expr* make_scalar(Context& context, const Subquery& subquery);
[[nodiscard]] Expr* make_in(Context& context, Exprs tested, const Subquery& subquery);
[[nodiscard]] Expr* make_quantified(Context& context, Expr* tested, std::string_view comparison, bool all,
                                    const Subquery& subquery);
[[nodiscard]] Expr* make_exists(Context& context, const Subquery& subquery);

}  // namespace pinbad::sql
