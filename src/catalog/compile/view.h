#pragma once

#include <string>

#include "catalog/compile/report_layout.h"
#include "pinbad/catalog/catalog.h"
#include "pinbad/sql/ast.h"

namespace pinbad::catalog {

// The report that keeps a materialized view current. Throws sql::Error with the reason if none can.
[[nodiscard]] ReportLayout compile_view(const sql::ast::CreateMaterializedView& view, const Options& options);

// What follows the view's name in its statement.
[[nodiscard]] std::string view_clauses(const sql::ast::CreateMaterializedView& view);

}  // namespace pinbad::catalog
