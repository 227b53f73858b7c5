#pragma once

#include <string>

#include "catalog/compile/report_layout.h"
#include "pinbad/catalog/catalog.h"
#include "pinbad/sql/ast.h"

namespace pinbad::catalog {

// Where a definition comes from. One that is stored was valid once, under settings that may have changed since.
enum class Origin : bool { statement, stored };

// The report that keeps a materialized view current. Throws sql::Error with the reason if none can.
[[nodiscard]] ReportLayout compile_view(const sql::ast::CreateMaterializedView& view, const Options& options,
                                        Origin origin);

[[noreturn]] void refuse_view(std::string_view reason);

// The report for `spec`, with its SQL conditions compiled. Throws sql::Error if one is wrong or does not fit.
[[nodiscard]] report::ReportRef acquire_report(const report::ReportSpec& spec, const Sources& sources);
[[nodiscard]] sql::Error no_room_for_definition();

// What follows the view's name in its statement.
[[nodiscard]] std::string view_clauses(const sql::ast::CreateMaterializedView& view);

}  // namespace pinbad::catalog
