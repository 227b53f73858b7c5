#pragma once

#include "pinbad/sql/ast.h"
#include "sql/session/visible_tables.h"

namespace pinbad::sql {

// The SELECT that answers a SHOW. Narrows `visible` to what it names, and belongs to that one's context. Throws Error.
[[nodiscard]] const ast::Select& select_for(const ast::Show& show, VisibleTables& visible);

}  // namespace pinbad::sql
