#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "export/followed_table.h"
#include "export/prometheus/exposition.h"
#include "pinbad/export/exporters.h"

namespace pinbad::exporter {

// An entry of prometheus_reports.
struct ReportEntry {
  explicit ReportEntry(std::string_view text);

  std::string name;  // Its metrics are pinba_NAME_*.
  std::string table;
};

// Counters and histograms with the keys and filters of the named tables. A table's own totals slide with its window, so
// each gets a twin report that forgets nothing. Thread-safe.
class ReportMetrics {
 public:
  ReportMetrics(const PrometheusOptions& options, const Inputs& sources, const Log& log);

  void follow_tables();
  void write(Exposition& out);

 private:
  // By label set: the report's sums, then the count in each bucket.
  using Totals = std::map<std::string, std::vector<double>>;

  struct Twin {
    std::string name;
    FollowedTable table;
    bool has_run = false;
    // What a twin that replaces another took from the pool. Prometheus would count those requests a second time.
    Totals counted_before;
  };

  [[nodiscard]] Totals totals_of(Twin& twin, const report::Snapshot& snapshot) const;
  void write_counters(const Twin& twin, const Totals& totals, Exposition& out) const;
  void write_histogram(const Twin& twin, const Totals& totals, Exposition& out) const;

  report::Builder& builder_;
  std::vector<std::string> bounds_;  // Of each bucket, as the label `le` has them.

  std::mutex mutex_;
  std::vector<Twin> twins_;  // Guarded by mutex_.
};

}  // namespace pinbad::exporter
