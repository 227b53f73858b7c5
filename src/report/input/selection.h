#pragma once

#include <cstdint>
#include <vector>

#include "pinbad/report/builder.h"
#include "pinbad/report/spec.h"
#include "report/input/batch.h"

namespace pinbad::report {

// Replaces `events` with those of the requests `begin` to `end` that pass the spec's filters and have its keys' tags,
// in ascending order. Counts in `stats` what became of the others.
void select_events(const ReportSpec& spec, Batch& batch, std::uint32_t begin, std::uint32_t end, ReportStats& stats,
                   std::vector<std::uint32_t>& events);

}  // namespace pinbad::report
