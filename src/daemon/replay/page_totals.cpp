#include "daemon/replay/page_totals.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pinbad::daemon {
namespace {

constexpr std::size_t kRequests = report::ReportSpec::kCount;
constexpr std::size_t kMicros = 1;
constexpr std::size_t kErrors = 2;

report::ReportSpec spec_for(Duration window) {
  constexpr report::Level kLevel = report::Level::request;
  return {.keys = {{pool::field("script_name")}},
          .measures = {{}, report::sum_of(pool::field("request_time")), report::count_of_errors(kLevel)},
          .histograms = {report::duration_histogram(kLevel)},
          .retention = {.length = window}};
}

Duration from_micros(double micros) { return Duration(std::llround(micros)); }

}  // namespace

PageTotals::PageTotals(report::Builder& builder, Duration window)
    : builder_(builder), report_(builder.acquire(spec_for(window))) {
  builder.start(report_);
}

PageTotals::Ranking PageTotals::rank(std::size_t count, bool by_time) const {
  const report::Reading reading = builder_.read({.reports = {report_}});
  const report::Snapshot& snapshot = *reading.reports.front();
  const auto order_of = [&](report::RowId row) {
    return std::pair(-snapshot.total(row, by_time ? kMicros : kRequests), snapshot.key(row, 0));
  };
  std::vector<report::RowId> first(count);
  first.erase(std::ranges::partial_sort_copy(snapshot.rows(), first, {}, order_of, order_of).out, first.end());

  Ranking ranking{.time = from_micros(snapshot.totals[kMicros]), .stats = snapshot.stats};
  report::RowMerger histograms(snapshot);
  for (const report::RowId row : first) {
    const std::span<const Bin> bins = histograms.bins(row, 0);
    const auto time_at = [&](double percent) { return percentile(bins, percent).transform(from_micros); };
    ranking.pages.push_back({.name = std::string(snapshot.key(row, 0).value_or("")),
                             .requests = static_cast<std::uint64_t>(snapshot.exact_total(row, kRequests)),
                             .errors = static_cast<std::uint64_t>(snapshot.exact_total(row, kErrors)),
                             .time = from_micros(snapshot.total(row, kMicros)),
                             .median = time_at(50),
                             .p95 = time_at(95)});
  }
  return ranking;
}

}  // namespace pinbad::daemon
