#pragma once

#include <optional>
#include <vector>

#include "incident/detect/series.h"
#include "pinbad/incident/finder.h"

namespace pinbad::incident {

// Chance gives evidence of E about once in e^E tests, and a site makes some millions of tests a day.
inline constexpr double kEvidenceToLook = 12;     // Worth a look at the samples.
inline constexpr double kEvidenceToBelieve = 17;  // Enough, if the samples do not speak against it.

// Adds the changes that the key shows now and that are not accounted for: at most one for each signal.
// `thorough` also tries starts that are long ago, which finds what is slow to show.
void find_symptoms(const Key& key, const Series& series, const FinderOptions& options, bool thorough,
                   std::vector<Symptom>& symptoms);

// When the metric jumped, as best the periods from `baseline_start` on can tell. Nothing if it did not, or rose as a
// ramp.
[[nodiscard]] std::optional<WallTime> date_jump(const Series& series, Metric metric, WallTime baseline_start);

// The latest steps of a key that had traffic, enough to know its rate by.
[[nodiscard]] std::span<const Period> latest_periods(const Series& series, double steps);

}  // namespace pinbad::incident
