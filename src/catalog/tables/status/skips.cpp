#include "catalog/tables/status/skips.h"

#include <fmt/core.h>

namespace pinbad::catalog {

std::string describe_skips(const report::ReportSpec& spec, const report::ReportStats& stats) {
  if (!stats.stop_reason.empty()) return "everything, because " + stats.stop_reason;
  std::string text;
  const auto add = [&](std::uint64_t count, bool of_timers, std::string_view what) {
    if (count == 0) return;
    text += fmt::format("{}{} {}{} {}", text.empty() ? "" : "; ", count, of_timers ? "timer" : "request",
                        count == 1 ? "" : "s", what);
  };
  add(stats.requests_filtered, false, "failed its conditions");
  add(stats.timers_filtered, true, "failed its conditions");
  add(stats.filter_errors, spec.level == report::Level::timer, "of those met an error in a condition");
  for (std::size_t key = 0; key < stats.lacking_key.size(); ++key) {
    add(stats.lacking_key[key], spec.keys[key].field->level == report::Level::timer,
        fmt::format("lacked the tag '{}'", spec.keys[key].tag));
  }
  return text;
}

}  // namespace pinbad::catalog
