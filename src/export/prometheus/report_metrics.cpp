#include "export/prometheus/report_metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "pinbad/base/text.h"

namespace pinbad::exporter {
namespace {

using report::Attribute;

constexpr double kMicroseconds = 1e6;
constexpr std::size_t kLabelBytesMax = 256;  // Every series repeats its labels, so this bounds the page.

struct Counter {
  Attribute attribute;
  std::string_view name;
  std::string_view help;
  double divisor = 1;
};

constexpr std::array kRequestCounters{
    Counter{Attribute::one, "requests", "Requests."},
    Counter{Attribute::is_error, "errors", "Requests with a status of 500 or more."},
    Counter{Attribute::ru_utime, "cpu_user_seconds", "User CPU time of requests.", kMicroseconds},
    Counter{Attribute::ru_stime, "cpu_system_seconds", "System CPU time of requests.", kMicroseconds},
    Counter{Attribute::document_size, "response_bytes", "Size of responses."},
};

constexpr std::array kTimerCounters{
    Counter{Attribute::distinct_request, "requests", "Requests that had such a timer."},
    Counter{Attribute::timer_hits, "hits", "Timer hits."},
    Counter{Attribute::timer_ru_utime, "cpu_user_seconds", "User CPU time of timers.", kMicroseconds},
    Counter{Attribute::timer_ru_stime, "cpu_system_seconds", "System CPU time of timers.", kMicroseconds},
};

std::span<const Counter> counters_of(report::Source source) {
  if (source == report::Source::timers) return kTimerCounters;
  return kRequestCounters;
}

// The twin's sums are those of its counters, and last its histogram's.
report::ReportSpec twin_of(report::ReportSpec spec, const PrometheusOptions& options) {
  report::Scale scale{.kind = report::Scale::Kind::edges};
  for (const double seconds : options.buckets) scale.edges.push_back(std::round(seconds * kMicroseconds));
  spec.histograms = {duration_histogram(spec.source, std::move(scale))};
  for (report::Field& key : spec.keys) key.width = std::min(key.width, kLabelBytesMax);
  spec.sums.clear();
  for (const Counter& counter : counters_of(spec.source)) spec.sums.push_back(counter.attribute);
  spec.sums.push_back(spec.histograms.front().sample);
  // With the table's length it starts from the same requests as the table, though it starts a moment later.
  spec.retention = {
      .kind = report::Retention::Kind::forever, .length = spec.retention.length, .keys_max = options.keys_max};
  return spec;
}

}  // namespace

ReportEntry::ReportEntry(std::string_view text) {
  const std::size_t equals = text.find('=');
  name = snake_case(text.substr(0, equals));
  table = trim(equals == std::string_view::npos ? text : text.substr(equals + 1));
}

ReportMetrics::ReportMetrics(const PrometheusOptions& options, const Inputs& sources, const Log& log)
    : builder_(sources.builder) {
  for (const double seconds : options.buckets) bounds_.push_back(fmt::format("{}", seconds));
  bounds_.emplace_back("+Inf");
  const auto derive = [options](report::ReportSpec spec) { return twin_of(std::move(spec), options); };
  for (const std::string& text : options.reports) {
    const ReportEntry entry(text);
    twins_.push_back({entry.name, FollowedTable("prometheus_reports", entry.table, derive, sources, log)});
  }
}

void ReportMetrics::follow_tables() {
  const std::scoped_lock lock(mutex_);
  for (Twin& twin : twins_) {
    if (!twin.table.refresh() || !std::exchange(twin.has_run, true)) continue;
    twin.counted_before.clear();
    const report::Reading reading = builder_.read({.reports = {{twin.table.current()->report}}});
    twin.counted_before = totals_of(twin, *reading.reports.front());
  }
}

void ReportMetrics::write(Exposition& out) {
  follow_tables();
  const std::scoped_lock lock(mutex_);
  report::ReadRequest request;
  std::vector<const Twin*> running;
  for (const Twin& twin : twins_) {
    out.family("pinbad_prometheus_report_up", MetricType::gauge, "1 if the report's table exists.");
    out.sample(label("report", twin.name), twin.table.current() ? 1 : 0);
    if (!twin.table.current()) continue;
    request.reports.push_back({twin.table.current()->report});
    running.push_back(&twin);
  }

  const report::Reading reading = builder_.read(request);
  for (std::size_t i = 0; i < running.size(); ++i) {
    out.family("pinbad_prometheus_report_overflowed", MetricType::gauge,
               "1 if the report has met more keys than it may keep, and counts the rest as __other__.");
    out.sample(label("report", running[i]->name), reading.reports[i]->overflowed() ? 1 : 0);
  }
  for (std::size_t i = 0; i < running.size(); ++i) {
    const Totals totals = totals_of(*running[i], *reading.reports[i]);
    write_counters(*running[i], totals, out);
    write_histogram(*running[i], totals, out);
  }
}

ReportMetrics::Totals ReportMetrics::totals_of(const Twin& twin, const report::Snapshot& snapshot) const {
  const std::vector<std::string> names = label_names(twin.table.current()->key_names);
  const std::size_t sum_count = twin.table.current()->spec.sums.size();
  report::HistogramReader histograms(snapshot);
  Totals totals;
  if (names.empty()) totals[""].resize(sum_count + bounds_.size());  // Zero, not absent, before the first request.
  for (std::size_t row = 0; row < snapshot.row_count(); ++row) {
    // To Prometheus a missing label is an empty one, so two rows may be one series.
    std::string labels;
    for (std::size_t i = 0; i < names.size(); ++i) append_label(names[i], snapshot.key(row, i).value_or(""), labels);
    std::vector<double>& values = totals[labels];
    values.resize(sum_count + bounds_.size());
    for (std::size_t i = 0; i < sum_count; ++i) values[i] += snapshot.sum(row, i);
    for (const Bin& bin : histograms.bins(row, 0)) values[sum_count + bin.bucket] += static_cast<double>(bin.count);
  }
  for (const auto& [labels, before] : twin.counted_before) {
    if (const auto now = totals.find(labels); now != totals.end()) {
      std::ranges::transform(now->second, before, now->second.begin(), std::minus());
    }
  }
  return totals;
}

void ReportMetrics::write_counters(const Twin& twin, const Totals& totals, Exposition& out) const {
  const std::span<const Counter> counters = counters_of(twin.table.current()->spec.source);
  for (std::size_t i = 0; i < counters.size(); ++i) {
    out.family(fmt::format("pinba_{}_{}_total", twin.name, counters[i].name), MetricType::counter, counters[i].help);
    for (const auto& [labels, values] : totals) out.sample(labels, values[i] / counters[i].divisor);
  }
}

void ReportMetrics::write_histogram(const Twin& twin, const Totals& totals, Exposition& out) const {
  const report::ReportSpec& spec = twin.table.current()->spec;
  out.family(fmt::format("pinba_{}_duration_seconds", twin.name), MetricType::histogram,
             spec.source == report::Source::timers ? "Time of one timer hit." : "Time of one request.");
  std::string bucket_labels;
  for (const auto& [labels, values] : totals) {
    double count = 0;
    for (std::size_t bucket = 0; bucket < bounds_.size(); ++bucket) {
      count += values[spec.sums.size() + bucket];
      bucket_labels = labels;
      append_label("le", bounds_[bucket], bucket_labels);
      out.sample(bucket_labels, count, "_bucket");
    }
    out.sample(labels, values[spec.sums.size() - 1] / kMicroseconds, "_sum");
    out.sample(labels, count, "_count");
  }
}

}  // namespace pinbad::exporter
