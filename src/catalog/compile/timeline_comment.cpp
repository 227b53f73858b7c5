#include <algorithm>
#include <array>

#include "catalog/compile/comment.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using report::Attribute;

struct TimelineKey {
  std::string_view name;
  Attribute attribute;
};

constexpr auto kKeys = std::to_array<TimelineKey>({
    {"script_name", Attribute::script_name},
    {"hostname", Attribute::hostname},
    {"server_name", Attribute::server_name},
    {"status", Attribute::status},
});

void show_percentiles(ReportLayout& layout, std::string histogram_name) {
  const report::HistogramSpec histogram = time_histogram(layout.spec.source);
  for (const double percent : {50, 95, 99})
    layout.show_histogram(percentile_name(percent), Kind::percentile, histogram, percent);
  layout.show_histogram(std::move(histogram_name), Kind::histogram, histogram);
}

void show_requests(ReportLayout& layout) {
  layout.show_sum("req_count", Kind::sum, Attribute::one);
  layout.show_sum("req_per_sec", Kind::per_second, Attribute::one);
  layout.show_sum("req_time_total", Kind::sum, Attribute::request_time, kSeconds);
  layout.show_sum("error_count", Kind::sum, Attribute::is_error);
  layout.show_sum("ru_utime_total", Kind::sum, Attribute::ru_utime, kSeconds);
  layout.show_sum("ru_stime_total", Kind::sum, Attribute::ru_stime, kSeconds);
  layout.show_sum("traffic_total", Kind::sum, Attribute::document_size);
  layout.show_sum("memory_footprint_total", Kind::sum, Attribute::memory_footprint);
  show_percentiles(layout, "req_time_histogram");
}

void show_timers(ReportLayout& layout, const std::vector<std::string>& tags) {
  layout.spec.source = report::Source::timers;
  layout.spec.sums = {Attribute::distinct_request};
  layout.spec.keeps_missing_tags = true;
  if (tags.empty()) layout.show_key(layout.add_key({Attribute::timer_tag_set}, "tags"));
  for (const std::string& tag : tags) layout.show_key(layout.add_key({Attribute::any_tag, tag}, tag));

  layout.show_sum("req_count", Kind::sum, Attribute::distinct_request);
  layout.show_sum("req_per_sec", Kind::per_second, Attribute::distinct_request);
  layout.show_sum("hit_count", Kind::sum, Attribute::timer_hits);
  layout.show_sum("hit_per_sec", Kind::per_second, Attribute::timer_hits);
  layout.show_sum("timer_value", Kind::sum, Attribute::timer_value, kSeconds);
  layout.show_sum("ru_utime_total", Kind::sum, Attribute::timer_ru_utime, kSeconds);
  layout.show_sum("ru_stime_total", Kind::sum, Attribute::timer_ru_stime, kSeconds);
  layout.show_sum("error_count", Kind::sum, Attribute::is_error);
  show_percentiles(layout, "timer_histogram");
}

}  // namespace

std::optional<ReportLayout> compile_timeline(std::string_view comment, const Options& options) {
  constexpr std::string_view kPrefix = "timeline_by_";
  const std::string_view by = comment.starts_with(kPrefix) ? comment.substr(kPrefix.size()) : "";
  const auto* key = std::ranges::find(kKeys, by, &TimelineKey::name);
  if (comment != "timeline" && by != "timer" && key == kKeys.end()) return std::nullopt;

  ReportLayout layout{.family = ReportLayout::Family::timeline};
  layout.description = {
      .id = std::string(comment), .kind = "timeline", .type = by.empty() ? "info" : "grouped by " + std::string(by)};
  layout.spec.retention = {.kind = report::Retention::Kind::timeline,
                           .length = options.timeline_history,
                           .step = options.timeline_step,
                           .coarse_length = options.timeline_coarse_history,
                           .coarse_step = options.timeline_coarse_step,
                           .keys_max = options.timeline_keys_max};
  layout.show_step();
  if (key != kKeys.end()) {
    layout.show_key(layout.add_key({key->attribute}, std::string(by)),
                    is_text(key->attribute) ? sql::Type::text : sql::Type::integer);
  }
  if (by == "timer") {
    show_timers(layout, options.timeline_timer_tags);
  } else {
    show_requests(layout);
  }
  return layout;
}

}  // namespace pinbad::catalog
