#pragma once

#include <memory>
#include <string>
#include <vector>

#include "catalog/compile/report_layout.h"
#include "pinbad/report/snapshot.h"
#include "pinbad/sql/table.h"

// A report's snapshot as the rows of a table.
namespace pinbad::catalog {

struct ReportView {
  std::shared_ptr<const ReportLayout> layout;
  std::shared_ptr<const report::Snapshot> snapshot;
  std::size_t cursor_bytes = 0;

  // Replaces what `out` held.
  void format_index_value(std::size_t row, std::string& out) const;
};

// A row for each key, or for each step and key of a timeline.
[[nodiscard]] std::unique_ptr<sql::Rows> report_rows(ReportView view);

// An hv.* table: a row for each bucket of the report rows that a query names by index_value.
[[nodiscard]] std::vector<sql::Column> bucket_columns();
[[nodiscard]] std::unique_ptr<sql::Rows> bucket_rows(ReportView view);

}  // namespace pinbad::catalog
