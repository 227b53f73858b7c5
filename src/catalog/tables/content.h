#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/compile/report_layout.h"
#include "pinbad/catalog/catalog.h"
#include "pinbad/report/builder.h"
#include "pinbad/sql/catalog.h"

namespace pinbad::catalog {

class Table;

// One statement's reading of its tables. Each table adds what it needs to `request`; the builder answers all of it at
// once; and then each makes its rows from the answer.
struct ReadPlan {
  const Sources& sources;
  const Instant started;  // When the catalog was opened.
  sql::StatementContext& statement;
  std::function<std::vector<std::shared_ptr<const Table>>()> all_tables;
  report::ReadRequest request;
};

using RowsMaker = std::function<std::unique_ptr<sql::Rows>(const report::Reading&)>;

// What fills a table: its columns in order, under their usual names, and the way to its rows.
struct Content {
  std::vector<sql::Column> columns;
  std::vector<sql::Key> keys;
  std::function<RowsMaker(ReadPlan&, const sql::TableRead&)> plan;  // Empty for a view.
  std::string view_select;
  bool has_tags = false;
  bool is_pool = false;  // DELETE empties it.

  // If it shows a report.
  std::shared_ptr<const ReportLayout> layout;
  report::ReportRef report;
};

// Where a shipped view finds the built-in tables, whatever users have done with their names. It is not listed.
inline constexpr std::string_view kBuiltInDatabase = "pinba_built_in";

// For any COMMENT. Throws BadComment.
[[nodiscard]] Content compile_comment(std::string_view comment, const Options& options, report::Builder& builder);

[[nodiscard]] Content report_content(ReportLayout layout, report::Builder& builder);

// raw_tables.cpp
[[nodiscard]] Content classic_request_content();
[[nodiscard]] Content classic_timer_content();
[[nodiscard]] Content classic_timertag_content();
[[nodiscard]] Content requests_content();
[[nodiscard]] Content timers_content();

// slow_table.cpp
[[nodiscard]] Content slow_requests_content();

// status_tables.cpp
[[nodiscard]] Content classic_tag_content();
[[nodiscard]] Content tags_seen_content();
[[nodiscard]] Content senders_content();
[[nodiscard]] Content classic_status_content();
[[nodiscard]] Content pinba2_stats_content();

// report_lists.cpp
[[nodiscard]] Content active_reports_content();
[[nodiscard]] Content pinba2_active_content();

// regressions.cpp
[[nodiscard]] Content regressions_content();

}  // namespace pinbad::catalog
