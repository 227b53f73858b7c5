#include "incident/detect/watch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "incident/detect/symptoms.h"
#include "incident/metric.h"

namespace pinbad::incident {
namespace {

constexpr double kCalmStepsMin = 10;
constexpr double kEvidenceToEnd = 10;
constexpr double kVanishedSteps = 30;

// With the steps since its last request.
Activity activity_since(const Series& series, WallTime start) {
  Activity activity = activity_of(series.periods(start));
  activity.sums.steps += series.idle_steps();
  return activity;
}

// The keys that hold all of the cause, or a part of it.
std::vector<Key> possible_witnesses(SeriesTable& table, const Cause& cause) {
  std::vector<Key> keys = cause.scope.empty() ? std::vector<Key>(1) : cause.scope;
  if (cause.timer.empty()) return keys;
  for (const auto& [key, series] : table) {
    if (key.dimension != Dimension::timer) continue;
    const std::string tags = ',' + key.value + ',';
    const auto has_tag = [&](const Key& tag) { return tags.contains(',' + tags_text({&tag, 1}) + ','); };
    if (std::ranges::all_of(cause.timer, has_tag)) keys.push_back(key);
  }
  return keys;
}

// Whether `calm` is nearer to the baseline than to the incident, and no incident by itself.
bool looks_recovered(const Watch& watch, const Thresholds& thresholds) {
  const Signal signal = watch.metric.signal;
  if (watch.calm.sums.requests == 0 && signal != Signal::silence) return true;
  const double was = ratio_of(watch.metric, watch.before).value();
  const double rise = ratio_of(watch.metric, watch.during).value() - was;
  const double now = ratio_of(watch.metric, watch.calm).value();
  const double threshold = threshold_size(kind_of(signal), thresholds);
  if (signal == Signal::silence) return now > was / 4;
  if (signal == Signal::slow_share) return now < was + rise / 3;
  return now <
         was + std::min(rise / 2, signal == Signal::error_share ? threshold / 2 : was * std::expm1(0.6 * threshold));
}

bool has_recovered(const Watch& watch) {
  const Sums& calm = watch.calm.sums;
  if (calm.steps < kCalmStepsMin) return false;
  const Signal signal = watch.metric.signal;
  if (signal == Signal::silence) return calm.requests >= kCalmStepsMin;
  if (calm.requests == 0 && signal != Signal::rate) {
    // The witness is gone, as when a bad host is taken out.
    return calm.steps >= kVanishedSteps &&
           calm.steps * ratio_of(Signal::rate, watch.during.sums).value() >= kVanishedSteps;
  }
  if (!is_share(signal) && signal != Signal::rate) return calm.requests >= 5 * kCalmStepsMin;
  return evidence_of_change(signal, ratio_of(watch.metric, watch.calm), ratio_of(watch.metric, watch.during)) >=
         kEvidenceToEnd;
}

// A baseline that is hours old, or was low by chance, may never be reached again. So a slowdown is also over when its
// scope has for a while been less than halfway to the threshold. Returns when that while began.
std::optional<WallTime> faded_since(const Series* witness, const Watch& watch, Thresholds thresholds) {
  constexpr double kStepsMin = 20;
  constexpr double kRequestsMin = 1000;
  if (witness == nullptr || watch.metric.signal != Signal::slow_share || !watch.witness_is_scope ||
      watch.first_symptom.gradual) {
    return std::nullopt;
  }
  const double rate = ratio_of(Signal::rate, watch.during.sums).value();
  const std::span<const Period> lately = latest_periods(*witness, std::max(kStepsMin, kRequestsMin / rate));
  if (lately.empty() || lately.front().start <= watch.first_symptom.start) return std::nullopt;
  thresholds.slower_ratio = std::sqrt(thresholds.slower_ratio);
  if (reaches_threshold(Signal::slow_share, watch.before, activity_of(lately), thresholds)) return std::nullopt;
  return lately.front().start;
}

void update_figures(const Series* witness, const Watch& watch, Duration step, Incident& incident) {
  incident.impact = watch.impact_scale * requests_affected(watch.metric, watch.before, watch.during);
  if (!watch.witness_is_scope) return;
  const Signal signal = watch.metric.signal;
  if (!watch.first_symptom.gradual || witness == nullptr) {
    incident.levels = levels_of(signal, watch.before, watch.during, step);
    return;
  }
  // A ramp is as large as it has ever become.
  const Activity lately = activity_of(latest_periods(*witness, watch.during.sums.steps / 8));
  const Levels levels = levels_of(signal, watch.before, lately, step);
  if (levels.during > incident.levels.during) incident.levels = levels;
}

}  // namespace

void choose_witness(SeriesTable& series, const Description& description, const FinderOptions& options, Watch& watch,
                    Incident& incident) {
  const Symptom& symptom = watch.first_symptom;
  const Cause& cause = incident.cause;
  std::vector<Key> keys = possible_witnesses(series, cause);
  keys.push_back(symptom.key);
  double best = -1;
  for (const Key& key : keys) {
    const Series* candidate = series.find(key);
    if (candidate == nullptr) continue;
    const Activity before = activity_of(candidate->periods(symptom.baseline_start, symptom.start));
    const Activity during = activity_since(*candidate, symptom.start);
    if (before.sums.requests == 0 && key != symptom.key) continue;
    Signal signal = symptom.metric.signal;
    if (incident.kind == Kind::slower) {
      const bool by_mean = key.dimension == Dimension::timer && cause.timer_change == TimerChange::more_calls;
      signal = by_mean ? Signal::timer_time : Signal::slow_share;
    }
    const Metric metric = best_metric(signal, before, during);
    const bool is_scope = cause.scope.size() <= 1 && key == keys.front() &&
                          (reaches_threshold(signal, before, during, options.thresholds) || symptom.gradual);
    // The mean of a timer has no evidence in the unit of the others; its requests stand in.
    const double evidence =
        signal == Signal::timer_time
            ? during.sums.requests * std::min(levels_of(signal, before, during, options.step).mean_ratio - 1, 1.0) / 4
            : evidence_of_change(signal, ratio_of(metric, before), ratio_of(metric, during));
    if (evidence <= best) continue;
    best = is_scope ? HUGE_VAL : evidence;
    watch.witness = key;
    watch.metric = metric;
    watch.witness_is_scope = is_scope;
    watch.before = before;
    watch.during = during;
  }
  watch.calm = {};
  watch.calm_since.reset();

  watch.impact_scale = 1;
  incident.levels = {};
  if (!watch.witness_is_scope) {
    const Signal signal = incident.kind == Kind::slower ? Signal::slow_share : symptom.metric.signal;
    const Contrast& requests = description.requests;
    const bool of_timer = description.timer.before.sums.requests > 0 &&
                          !reaches_threshold(signal, requests.before, requests.during, options.thresholds);
    const auto& [before, during] = of_timer ? description.timer : requests;
    incident.levels = levels_of(signal, before, during, options.step);
    incident.levels.of_timer = of_timer;
    const double shown = requests_affected(watch.metric, watch.before, watch.during);
    if (shown > 0 && !symptom.gradual)
      watch.impact_scale = requests_affected(best_metric(signal, before, during), before, during) / shown;
  }
  update_figures(series.find(watch.witness), watch, options.step, incident);
}

// This is Page's cumulative sum test: `calm` starts again whenever, on the whole, it no longer looks recovered.
void follow(const Series* witness, const ClosedStep& step, const FinderOptions& options, Watch& watch,
            Incident& incident) {
  if (!watch.calm_since) watch.calm_since = step.time;
  if (witness != nullptr) {
    Activity latest = activity_of(witness->periods(step.time));
    latest.sums.steps = 0;
    watch.calm.add(latest);
  }
  watch.calm.sums.steps += to_seconds(step.covered) / to_seconds(options.step);
  if (!looks_recovered(watch, options.thresholds)) {
    watch.during.add(std::exchange(watch.calm, {}));
    watch.calm_since.reset();
    update_figures(witness, watch, options.step, incident);
  }
  incident.ended = has_recovered(watch) ? watch.calm_since : faded_since(witness, watch, options.thresholds);
}

}  // namespace pinbad::incident
