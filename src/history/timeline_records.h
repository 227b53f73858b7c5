#pragma once

#include <optional>
#include <string>

#include "history/series.h"
#include "pinbad/report/builder.h"

// A timeline as a series: one record for each step, the open one included.
namespace pinbad::history {

[[nodiscard]] std::string timeline_header(const report::ReportSpec& spec);

// How well a series with this header suits the timeline: the higher the better. Nothing if its steps are of no use.
[[nodiscard]] std::optional<int> suitability(const std::string& header, const report::ReportSpec& spec);

// See Series::stage().
[[nodiscard]] bool stage_timeline(const report::Snapshot& snapshot, Series& series);

void restore_timeline(Series& series, const report::ReportRef& timeline, report::Builder& builder);

}  // namespace pinbad::history
