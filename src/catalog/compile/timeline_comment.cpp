#include "catalog/compile/comment.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using pool::field;
using report::Level;
using report::sum_of;

void show_percentiles(ReportLayout& layout, std::string histogram_name) {
  const report::HistogramSpec histogram = report::duration_histogram(layout.spec.level);
  for (const double percent : {50, 95, 99})
    layout.show_histogram(percentile_name(percent), Kind::percentile, histogram, percent);
  layout.show_histogram(std::move(histogram_name), Kind::histogram, histogram);
}

void show_requests(ReportLayout& layout) {
  layout.show("req_count", Kind::total, {});
  layout.show("req_per_sec", Kind::per_second, {});
  layout.show("req_time_total", Kind::total, sum_of(field("request_time")));
  layout.show("error_count", Kind::total, sum_of(field("is_error")));
  layout.show("ru_utime_total", Kind::total, sum_of(field("ru_utime")));
  layout.show("ru_stime_total", Kind::total, sum_of(field("ru_stime")));
  layout.show("traffic_total", Kind::total, sum_of(field("document_size")));
  layout.show("memory_footprint_total", Kind::total, sum_of(field("memory_footprint")));
  show_percentiles(layout, "req_time_histogram");
  layout.show("mem_peak_usage_total", Kind::total, sum_of(field("memory_peak")));
  layout.columns.back().column.invisible = true;
  layout.show_histogram("timed_count", Kind::sample_count, report::duration_histogram(layout.spec.level));
  layout.columns.back().column.invisible = true;
}

void show_timers(ReportLayout& layout, const std::vector<std::string>& tags) {
  layout.spec.level = Level::timer;
  layout.spec.measures = {report::count_of_requests(Level::timer)};
  layout.spec.keeps_missing_tags = true;
  if (tags.empty()) layout.show_key(layout.add_key({field("timer_tags")}, "tags"));
  for (const std::string& tag : tags) layout.show_key(layout.add_key({field("any_tag"), tag}, tag));

  layout.show("req_count", Kind::total, report::count_of_requests(Level::timer));
  layout.show("req_per_sec", Kind::per_second, report::count_of_requests(Level::timer));
  layout.show("hit_count", Kind::total, sum_of(field("timer_hits")));
  layout.show("hit_per_sec", Kind::per_second, sum_of(field("timer_hits")));
  layout.show("timer_value", Kind::total, sum_of(field("timer_value")));
  layout.show("ru_utime_total", Kind::total, sum_of(field("timer_ru_utime")));
  layout.show("ru_stime_total", Kind::total, sum_of(field("timer_ru_stime")));
  layout.show("error_count", Kind::total, report::count_of_errors(Level::timer));
  show_percentiles(layout, "timer_histogram");
}

}  // namespace

std::optional<ReportLayout> compile_timeline(std::string_view comment, const Options& options) {
  constexpr std::string_view kPrefix = "timeline_by_";
  const std::string_view by = comment.starts_with(kPrefix) ? comment.substr(kPrefix.size()) : "";
  const pool::Field* key = pool::find_field(by);
  const bool has_key = key != nullptr && (key->type == pool::Field::Type::name || key == field("status"));
  const bool is_by_pair = by == "server_and_script";
  if (comment != "timeline" && by != "timer" && by != "tag" && !has_key && !is_by_pair) return std::nullopt;

  ReportLayout layout{.family = ReportLayout::Family::timeline};
  layout.description = {
      .id = std::string(comment), .kind = "timeline", .type = by.empty() ? "info" : "grouped by " + std::string(by)};
  layout.spec.retention = {.kind = report::Retention::Kind::timeline,
                           .length = options.timeline_history,
                           .step = options.timeline_step,
                           .coarse_length = options.serves_only_finder ? Duration() : options.timeline_coarse_history,
                           .coarse_step = options.timeline_coarse_step,
                           .keys_max = options.timeline_keys_max};
  layout.show_step();
  if (has_key) layout.show_key(layout.add_key({key}, std::string(by)), type_of(*key));
  if (is_by_pair) {
    for (const pool::Field* part : {field("server_name"), field("script_name")}) {
      layout.show_key(layout.add_key({part}, std::string(part->name)));
    }
  }
  if (by == "tag") {
    layout.spec.level = Level::tag;
    for (const pool::Field* part : {field("tag_name"), field("tag_value")}) {
      layout.show_key(layout.add_key({part}, std::string(part->name)));
    }
  }
  if (by == "timer") {
    show_timers(layout, options.timeline_timer_tags);
  } else {
    show_requests(layout);
  }
  // Pages and sites have objectives, for which a request that is both slow and failed must count once.
  if (!options.serves_only_finder && (by.empty() || by == "script_name" || by == "server_name" || is_by_pair)) {
    layout.show_histogram("error_time_histogram", Kind::histogram, {.weight = field("is_error")});
    layout.columns.back().column.invisible = true;
  }
  return layout;
}

report::ReportSpec timeline_spec(std::string_view name, const Options& options) {
  return compile_timeline(name, options).value().spec;
}

}  // namespace pinbad::catalog
