#include <fmt/core.h>

#include "catalog/tables/content.h"
#include "catalog/tables/report/report_rows.h"
#include "catalog/tables/status/skips.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;

// Totals, rates and shares all rise with their sum, unless the table declares another type for them.
std::optional<report::Wanted::Top> top_for(const ReportLayout& layout, const sql::TableRead& read) {
  if (!read.top || read.top->column >= layout.columns.size()) return std::nullopt;
  const ReportColumn& column = layout.columns[read.top->column];
  if (!column.follows_sum() || column.column.type != read.table->info().columns[read.top->column].type)
    return std::nullopt;
  return {{column.index, read.top->descending, read.top->count}};
}

report::Wanted wanted_for(const ReportLayout& layout, const sql::TableRead& read) {
  if (layout.shows_buckets) return {.sums = 0};
  const std::vector<bool>& used = read.columns;
  report::Wanted wanted{.keys = false, .sums = 0, .histograms = false};
  for (std::size_t i = 0; i < std::min(used.size(), layout.columns.size()); ++i) {
    if (!used[i]) continue;
    const ReportColumn& column = layout.columns[i];
    if (column.kind <= Kind::index_value) {
      wanted.keys = true;
    } else if (column.kind <= Kind::mean) {
      wanted.sums |= std::uint64_t{1} << column.index | (column.kind == Kind::mean ? 1U : 0U);
    } else if (column.kind <= Kind::pinba2_histogram) {
      wanted.histograms = true;
    }
  }
  if (layout.spec.retention.kind == report::Retention::Kind::timeline) {
    wanted.sums = 0;  // Its steps have them.
  } else {
    wanted.top = top_for(layout, read);
  }
  return wanted;
}

// To merge a row's histograms, a cursor keeps a count and a bin for each bucket up to the highest.
std::size_t merging_bytes(const report::ReportSpec& spec) {
  constexpr double kLongestMicros = 30 * 24 * 3600 * kSeconds;
  std::size_t buckets = 0;
  for (const report::HistogramSpec& histogram : spec.histograms) {
    buckets = std::max<std::size_t>(buckets, histogram.scale.bucket_of(kLongestMicros));
  }
  return 2 * sizeof(std::uint64_t) * buckets;
}

// An answer that is not what it seems says so.
void warn_of_gaps(const std::string& table, const ReportView& view, const report::ReportStats& stats,
                  sql::StatementContext& statement) {
  const auto warn = [&](std::string_view what) {
    statement.warn(sql::ErrorCode::general, fmt::format("Table '{}' {}", table, what));
  };
  if (view.snapshot->overflowed()) {
    const bool is_timeline = view.layout->spec.retention.kind == report::Retention::Kind::timeline;
    warn(fmt::format("had no room for some keys, and counts them under '{}'; see {}", report::kOtherKey,
                     is_timeline ? "pinba_timeline_keys_max" : "pinba_report_memory"));
  }
  if (view.snapshot->shortened()) {
    warn(
        fmt::format("covers only {:.0f} s, because pinba_report_memory is full", to_seconds(view.snapshot->covered())));
  }
  if (view.snapshot->row_count() == 0) {
    if (const std::string skips = describe_skips(view.layout->spec, stats); !skips.empty()) warn("is empty: " + skips);
  }
}

}  // namespace

Content report_content(ReportLayout layout, report::Builder& builder) {
  Content content{.layout = std::make_shared<const ReportLayout>(std::move(layout))};
  content.report = builder.acquire(content.layout->spec);
  for (const ReportColumn& column : content.layout->columns) content.columns.push_back(column.column);
  if (content.layout->shows_buckets) content.columns = bucket_columns();

  content.plan = [layout = content.layout, report = content.report](ReadPlan& plan,
                                                                    const sql::TableRead& read) -> RowsMaker {
    const std::size_t snapshot = plan.request.reports.size();
    const std::size_t stats = plan.request.stats.size();
    plan.request.reports.push_back({report, wanted_for(*layout, read)});
    plan.request.stats.push_back(report);
    return [=, &plan, &read](const report::Reading& reading) {
      const bool merges = plan.request.reports[snapshot].wanted.histograms;
      const ReportView view{layout, reading.reports[snapshot], merges ? merging_bytes(layout->spec) : 0};
      warn_of_gaps(read.table->info().name.table, view, reading.stats[stats], plan.statement);
      return layout->shows_buckets ? bucket_rows(view) : report_rows(view);
    };
  };
  return content;
}

}  // namespace pinbad::catalog
