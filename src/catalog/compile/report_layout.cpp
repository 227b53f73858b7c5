#include "catalog/compile/report_layout.h"

#include <algorithm>

#include <fmt/core.h>

#include "pinbad/base/text.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using report::Attribute;

template <typename T>
std::size_t index_adding(std::vector<T>& items, const T& item) {
  const auto index = static_cast<std::size_t>(std::ranges::find(items, item) - items.begin());
  if (index == items.size()) items.push_back(item);
  return index;
}

}  // namespace

std::size_t ReportLayout::add_key(const report::Field& field, std::string name) {
  spec.keys.push_back(field);
  key_names.push_back(std::move(name));
  return spec.keys.size() - 1;
}

void ReportLayout::show_key(std::size_t key, sql::Type type) {
  const auto length = static_cast<std::uint32_t>(type == sql::Type::text ? spec.keys[key].width : 0);
  columns.push_back({.column = {key_names[key], type, length}, .kind = Kind::key, .index = key});
}

void ReportLayout::show_sum(std::string name, Kind kind, Attribute attribute, double unit) {
  const sql::Type type = kind == Kind::sum && unit == kWhole ? sql::Type::integer : sql::Type::real;
  columns.push_back({{std::move(name), type}, kind, index_adding(spec.sums, attribute), unit});
}

void ReportLayout::show_histogram(std::string name, Kind kind, const report::HistogramSpec& histogram, double percent) {
  const sql::Type type = kind == Kind::histogram          ? sql::Type::histogram
                         : kind == Kind::pinba2_histogram ? sql::Type::text
                                                          : sql::Type::real;
  columns.push_back({{std::move(name), type}, kind, index_adding(spec.histograms, histogram), kSeconds, percent});
}

void ReportLayout::show_step() {
  columns.push_back({{.name = "time", .type = sql::Type::datetime, .nullable = false}, Kind::step_time});
  columns.push_back({{.name = "step_seconds", .type = sql::Type::real, .nullable = false}, Kind::step_seconds});
}

void ReportLayout::require_text(const report::Field& field, std::string_view value) {
  const std::string wanted(cut_utf8(value, field.width));
  report::Filter filter{.field = field, .meaning = "bytes " + wanted};
  filter.passes_text = [wanted](std::optional<std::string_view> text) { return text == wanted; };
  filter.passes_number = [wanted](std::uint64_t number) { return std::to_string(number) == wanted; };
  spec.filters.push_back(std::move(filter));
}

void ReportLayout::require_time(sql::Comparison comparison, double seconds) {
  // Through a float, as on the wire, so that a request of exactly this time is on the edge.
  const auto limit = static_cast<std::uint64_t>(pool::to_micros(static_cast<float>(std::min(seconds, 1e9))));
  report::Filter filter{.field = {Attribute::request_time},
                        .meaning = fmt::format("{} {}", static_cast<int>(comparison), limit)};
  filter.passes_number = [=](std::uint64_t time) {
    if (comparison == sql::Comparison::greater_or_equal) return time >= limit;
    return comparison == sql::Comparison::less ? time < limit : time <= limit;
  };
  spec.filters.push_back(std::move(filter));
}

report::HistogramSpec time_histogram(report::Source source, report::Scale scale) {
  if (source == report::Source::timers) return {Attribute::timer_value, Attribute::timer_hits, std::move(scale)};
  return {Attribute::request_time, Attribute::one, std::move(scale)};
}

std::string percentile_name(double percent) {
  std::string name = fmt::format("p{}", percent);
  std::ranges::replace(name, '.', '_');
  return name;
}

}  // namespace pinbad::catalog
