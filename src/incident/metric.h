#pragma once

#include "pinbad/base/evidence.h"
#include "pinbad/incident/activity.h"
#include "pinbad/incident/finder.h"

// The arithmetic of comparing two periods.
namespace pinbad::incident {

[[nodiscard]] Kind kind_of(Signal signal);

// Whether it is about how many requests there are, and not what they are like.
[[nodiscard]] inline bool is_of_rate(Kind kind) { return kind == Kind::traffic || kind == Kind::silence; }

// Whether the amount counts some of the requests in the base.
[[nodiscard]] inline bool is_share(Signal signal) {
  return signal == Signal::slow_share || signal == Signal::error_share;
}

// Sums cannot tell which requests were slow: for Signal::slow_share this gives the mean time.
[[nodiscard]] Ratio ratio_of(Signal signal, const Sums& sums);
[[nodiscard]] Ratio ratio_of(Metric metric, const Activity& activity);

// The log-likelihood ratio of two levels against one, if the amounts were binomial (shares) or Poisson (the others).
[[nodiscard]] double evidence_of_change(Signal signal, Ratio before, Ratio during);

// The metric that best tells the two periods apart.
[[nodiscard]] Metric best_metric(Signal signal, const Activity& before, const Activity& during);

// The least change that is an incident, in the unit of Symptom::size.
[[nodiscard]] double threshold_size(Kind kind, const Thresholds& thresholds);

// Fewer requests than this are no incident, however bad they are.
inline constexpr double kAffectedMin = 6;

// A stall of a few seconds doubles the p95 of a whole minute. So a slowdown is sized without this many worst steps.
inline constexpr std::size_t kStallSteps = 2;

[[nodiscard]] bool reaches_threshold(Signal signal, const Activity& before, const Activity& during,
                                     const Thresholds& thresholds);

[[nodiscard]] Levels levels_of(Signal signal, const Activity& before, const Activity& during, Duration step);

// The extra slow, failed or sent requests, or the missing ones. A rise of a mean affects every request.
[[nodiscard]] double requests_affected(Metric metric, const Activity& before, const Activity& during);

}  // namespace pinbad::incident
