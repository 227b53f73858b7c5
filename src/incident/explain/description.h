#pragma once

#include <string>

#include "incident/explain/sample_table.h"
#include "pinbad/incident/finder.h"

namespace pinbad::incident {

struct Contrast {
  Activity before;
  Activity during;
};

// What samples show of a cause.
struct Description {
  Contrast requests;  // In its scope.
  Contrast timer;     // The time of its timers in each of those requests that has one.
  std::string example_before;
  std::string example_during;
};

enum class Stalls : bool { keep, leave_out };  // See kStallSteps.

// Except for rates, both sides are weighted to much the same mix of pages. Of a gradual change, the latest part counts.
[[nodiscard]] Description describe(const SampleTable& table, const Symptom& symptom, const Cause& cause,
                                   Stalls stalls = Stalls::keep);

}  // namespace pinbad::incident
