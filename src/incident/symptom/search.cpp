// Every signal is a ratio of two sums, so one test serves them all. Split the key's periods in two at each possible
// start, take the split with the most evidence of two levels, and discount that by how much the baseline itself varies
// from period to period. Then ask that the change lasts, and how large it is.
#include "incident/symptom/search.h"

#include <algorithm>
#include <cmath>

#include "incident/expectation/expectation.h"
#include "incident/expectation/habits.h"
#include "incident/metric.h"
#include "incident/symptom/lookout.h"
#include "incident/symptom/shape.h"
#include "incident/tuning.h"

namespace pinbad::incident {
namespace {

// The nearest rate that would still be usual, and the requests that were due.
struct Due {
  double bound;
  double requests;
};

Due due_in(const Symptom& symptom, const Habits& habits, WallTime end, const FinderOptions& options) {
  const Sums& during = symptom.during.sums;
  const RateRange range = expected_rate(habits, symptom.usual, symptom.start + (end - symptom.start) / 2, during);
  const double drift = std::exp(drift_in(options.steps_in(symptom.start - symptom.usual.period.to)));
  const bool falls = symptom.metric.signal == Signal::falling_rate;
  return {falls ? range.low / drift : range.high * drift, range.typical * during.steps};
}

// Thin traffic comes and goes, some sites are always bursty, and a load balancer moves traffic among hosts.
bool is_large_rate(const Symptom& symptom, const Series& series, double bound, const Thresholds& thresholds) {
  const Signal signal = symptom.metric.signal;
  const Sums& during = symptom.during.sums;
  const double expected = bound * during.steps;
  const double least = std::max(rule_of(signal).tolerance * threshold_of(signal, thresholds),
                                kTuning.wanders * wander_of(series, symptom.start, during.steps));
  const double least_change = kTuning.rate_change_min * (symptom.key.dimension == Dimension::all ? 2 : 1);
  if (std::abs(during.requests - symptom.due) < least_change ||
      size_of_rate(signal, expected, during.requests) < least) {
    return false;
  }
  if (signal == Signal::rising_rate) return rate_of(during) >= kTuning.busy_rate;
  const Dimension dimension = symptom.key.dimension;
  return kind_of(symptom) == Kind::silence ||
         (dimension != Dimension::hostname && (dimension != Dimension::script_name || bound >= kTuning.busy_rate));
}

double rate_of_refusals(const Sums& sums) { return rate_of(sums) * ratio_of(Signal::refused_share, sums).value(); }

// A bot that is turned away adds refusals too. A page has stopped working only if its answers have gone.
bool answers_are_gone(const Sums& before, const Sums& during) {
  const auto answers = [](const Sums& sums) { return rate_of(sums) - rate_of_refusals(sums); };
  return answers(during) < answers(before) / 2;
}

// A page that loses its visitors is left with the refusals that it always had, whose share then rises.
bool has_no_new_refusals(const Sums& before, const Sums& during) {
  return rate_of_refusals(during) < 2 * rate_of_refusals(before);
}

// A change that has less than this of its amount has no promise, whatever its baseline is.
double least_amount_of(const SignalRule& rule) {
  if (rule.kind == Kind::errors) return kTuning.affected_min;
  return rule.signal == Signal::rising_rate ? kTuning.rate_change_min / 2 : 0;
}

class KeySearch {
 public:
  KeySearch(const Key& key, const KeyPast& past, const FinderOptions& options)
      : key_(key), past_(past), periods_(past.series.periods()), options_(options) {
    thread_local std::array<Sums, Series::kPeriodsMax + 1> scratch;
    running_ = std::span(scratch).first(periods_.size() + 1);
    Sums sum;
    for (std::size_t i = 0; i < periods_.size(); ++i) {
      sum.add(periods_[i].sums);
      running_[i + 1] = sum;
    }
  }

  // Among the recent starts, or among the older ones.
  [[nodiscard]] std::optional<Symptom> find(Signal signal, bool recent) const {
    const SignalRule& rule = rule_of(signal);
    const Sums& total = running_.back();
    const double least_amount = least_amount_of(rule);
    if (total.*rule.amount == 0 || total.*rule.amount < least_amount) return std::nullopt;
    const auto [usable, baseline_min] = usable_periods(past_.series, signal);
    const std::size_t first = periods_.size() - usable.size();
    const double least = least_size_of(signal, options_.thresholds, recent);

    double best = 0;
    std::pair<std::size_t, std::size_t> best_split;
    std::size_t baseline = periods_.size();
    for (std::size_t start = periods_.size(); start-- > first;) {
      const Sums& at = running_[start];
      const double steps = total.steps - at.steps;
      // The latest periods of a thin key count as recent, however long they are.
      const bool is_recent = steps <= kTuning.recent || total.requests - at.requests <= kTuning.requests_min;
      if (at.steps - running_[first].steps < baseline_min || steps > rule.longest || (recent && !is_recent)) break;
      if (recent != is_recent || (steps <= rule.stall && signal != Signal::error_share)) continue;
      if (total.*rule.amount - at.*rule.amount < least_amount) continue;
      baseline = std::min(baseline, start);
      while (baseline > first &&
             !is_ample(signal, at.steps - running_[baseline].steps, at.requests - running_[baseline].requests, steps)) {
        --baseline;
      }
      if (const double promise = promise_of(rule, running_[baseline], at, least); promise > best) {
        best = promise;
        best_split = {baseline, start};
      }
    }
    if (best < kTuning.evidence_to_look) return std::nullopt;
    return test(signal, periods_.subspan(best_split.first), best_split.second - best_split.first, baseline_min);
  }

 private:
  // About twice the evidence of a split, from its sums alone, which is cheap; 0 if it is too small to be tested.
  [[nodiscard]] double promise_of(const SignalRule& rule, const Sums& from, const Sums& at, double least) const {
    const Sums& to = running_.back();
    const auto before = [&](double Sums::* amount) {
      return Ratio{at.*amount - from.*amount, at.*rule.base - from.*rule.base};
    };
    const auto during = [&](double Sums::* amount) {
      return Ratio{to.*amount - at.*amount, to.*rule.base - at.*rule.base};
    };
    const Ratio was = before(rule.amount);
    const Ratio is = during(rule.amount);
    const double rise = rule.direction * (is.value() - was.value());
    if (rise <= 0 || was.base == 0) return 0;
    const double weight = was.base * is.base / (was.base + is.base);
    const double pooled = (was + is).value();
    const double lower = std::min(was.value(), is.value());

    if (rule.kind == Kind::errors) {
      return rise >= least && rise * is.base >= kTuning.affected_min ? weight * rise * rise / (pooled * (1 - pooled))
                                                                     : 0;
    }
    if (rule.noise == Noise::rate) {
      const bool matters = was.amount >= kTuning.requests_min && 2 * rise * is.base >= kTuning.rate_change_min;
      return matters && rise >= least * lower ? weight * rise * rise / pooled : 0;
    }
    if (rule.noise == Noise::mean) {
      const bool matters = std::min(was.base, is.base) >= kTuning.requests_min && rise >= least * lower;
      return matters ? kTuning.evidence_to_look + weight * rise * rise / (pooled * pooled) : 0;
    }
    // A shift of all requests shows best in the logarithms, and one of a few in the mean.
    const double mean_log = before(&Sums::log_time).value();
    const double shift = during(&Sums::log_time).value() - mean_log;
    if (is.base < kTuning.affected_min || shift <= 0 || (shift < least && rise < least * lower)) return 0;
    const double variance = std::max(before(&Sums::log_time_squares).value() - mean_log * mean_log, 0.01);
    const double score = weight * shift * shift / variance;
    return rise >= kTuning.most * lower ? score + kTuning.evidence_to_look : score;
  }

  // `guess` is the first of `periods` that seems to have changed.
  [[nodiscard]] std::optional<Symptom> test(Signal signal, std::span<const Period> periods, std::size_t guess,
                                            double baseline_min) const {
    const SignalRule& rule = rule_of(signal);
    Metric metric{signal};
    if (signal == Signal::slow_share) {
      metric = best_metric(signal, activity_of(periods.first(guess)), activity_of(periods.subspan(guess)));
    }
    const std::vector<Ratio> all_ratios = ratios_of(metric, periods);
    const std::span<const Ratio> ratios = all_ratios;
    const std::size_t jump = skip_lull(signal, periods, ratios, fit_jump(signal, ratios));
    const Sums before = sums_of(periods.first(jump));
    if (before.steps < baseline_min || (is_rate(signal) && before.requests < kTuning.requests_min)) return {};
    Ratio was = sum_of(ratios.first(jump));
    const Ratio is = sum_of(ratios.subspan(jump));
    const double affected = is.amount - is.base * was.value();
    if (rule.noise == Noise::share && affected < kTuning.affected_min) return {};
    if (signal == Signal::refused_share && has_no_new_refusals(before, sums_of(periods.subspan(jump)))) return {};
    const std::vector<double> left = without_stall(signal, was.value(), periods.subspan(jump), ratios.subspan(jump));
    const bool is_outage =
        affected >= kTuning.failures_at_once && is_beyond_stall(signal, sums_of(periods.subspan(jump)));
    if (!is_outage && !lasts(signal, was.value(), ratios.subspan(jump), left)) return {};
    const double least_evidence = is_rate(signal) ? kTuning.evidence_of_rate : kTuning.evidence_to_look;
    if (evidence_of_change(signal, was, is) < least_evidence * dispersion(signal, ratios.first((jump + 1) / 2)) / 2)
      return {};

    // The first steps of a jump look like a ramp, since trouble takes a moment to build up.
    const bool is_young = sums_of(periods.subspan(jump)).steps < kTuning.calm_min;
    std::optional<WallTime> ramp = is_young ? std::nullopt : fit_ramp(periods, ratios, jump);
    // Visitors take some minutes to leave.
    if (ramp && is_rate(signal) && periods[jump].start - *ramp < options_.steps(kTuning.baseline_steps)) ramp.reset();
    const WallTime start = ramp.value_or(periods[jump].start);
    const auto first =
        static_cast<std::size_t>(std::ranges::upper_bound(periods, start, {}, &Period::end) - periods.begin());
    Symptom symptom{.key = key_,
                    .metric = metric,
                    .start = start,
                    .usual = expect(past_, signal, periods.first(first)),
                    .during = activity_of(periods.subspan(first)),
                    .gradual = ramp.has_value()};
    if (is_rate(signal)) {
      const auto [bound, due] = due_in(symptom, past_.habits, periods.back().end, options_);
      if (rule.direction * (is.value() - bound) <= 0) return {};
      was.amount = bound * was.base;
      symptom.due = due;
      symptom.large = is_large_rate(symptom, past_.series, bound, options_.thresholds);
    } else {
      const Activity reached =
          is_outage && !ramp ? symptom.during : size_reached(periods.subspan(jump), left, ramp.has_value());
      symptom.large = reaches_threshold(signal, symptom.usual.activity, reached, options_.thresholds) &&
                      (signal != Signal::refused_share || answers_are_gone(before, reached.sums));
    }
    // What came before a long ramp may have merged into one period, which shows no spread.
    const std::size_t steady = std::max(first, std::min<std::size_t>(jump, 2));
    symptom.evidence = evidence_of_change(signal, was, is) / dispersion(signal, ratios.first(steady));
    return symptom.evidence >= least_evidence ? std::optional(std::move(symptom)) : std::nullopt;
  }

  // Failures never are a stall. Nor are requests that all end at once, if they have waited for longer than one lasts.
  [[nodiscard]] bool is_beyond_stall(Signal signal, const Sums& during) const {
    return signal == Signal::error_share ||
           (signal == Signal::slow_share && outlasts_stall(signal, during, options_.step));
  }

  // What a change is judged by: its steps that are no stall, and of a ramp the later ones. It has as many requests as
  // the whole, so that a thin key keeps enough of them.
  [[nodiscard]] static Activity size_reached(std::span<const Period> periods, std::span<const double> left, bool ramp) {
    Activity kept;
    for (std::size_t i = ramp ? periods.size() / 2 : 0; i < periods.size(); ++i) {
      kept.add(activity_of(periods.subspan(i, 1)), ramp ? std::max(left[i], 0.25) : left[i]);
    }
    Activity scaled;
    if (kept.sums.requests > 0) scaled.add(kept, sums_of(periods).requests / kept.sums.requests);
    return scaled;
  }

  const Key& key_;
  const KeyPast& past_;
  const std::span<const Period> periods_;
  const FinderOptions& options_;
  std::span<Sums> running_;  // Of the periods before each.
};

// Traffic that never came has no step down to be found by. It shows only against the same weekday of earlier weeks.
std::optional<Symptom> find_shortfall(const Key& key, const KeyPast& past, const FinderOptions& options) {
  constexpr Signal kSignal = Signal::falling_rate;
  const auto is_drop = [](const Series::Cut& cut) { return cut.kind == Kind::drop; };
  if (past.series.periods().empty() || std::ranges::any_of(past.series.cuts(), is_drop)) return std::nullopt;
  const WallTime now = past.series.periods().back().end;
  const std::optional<Rhythm> rhythm = rhythm_at(past.habits, now - kSlot / 2);
  if (!rhythm || rhythm->floor == 0) return std::nullopt;

  const std::span<const Period> lately = past.series.periods({now - kSlot, now});
  Symptom symptom{
      .key = key, .metric = {kSignal}, .start = lately.front().start, .during = activity_of(lately), .gradual = true};
  const Sums& during = symptom.during.sums;
  if (options.steps(during.steps) < kSlot) return std::nullopt;
  constexpr std::chrono::weeks kWeek(1);
  symptom.usual = {.period = {symptom.start - kWeek, now - kWeek},
                   .activity = {{.steps = during.steps, .requests = rhythm->typical * during.steps}},
                   .lowest_rate = rhythm->floor,
                   .highest_rate = rhythm->high,
                   .rhythm = rhythm->typical};
  symptom.due = symptom.usual.activity.sums.requests;
  symptom.large = is_large_rate(symptom, past.series, rhythm->floor / kTuning.rhythm_slack, options.thresholds);
  symptom.evidence =
      evidence_of_change(kSignal, {rhythm->floor * during.steps, during.steps}, ratio_of(kSignal, during)) /
      dispersion(kSignal, ratios_of({kSignal}, past.series.latest(kTuning.rate_memory)));
  return symptom.large && symptom.evidence >= kTuning.evidence_of_rate ? std::optional(symptom) : std::nullopt;
}

// A site that fails most of its requests from the first has no baseline, and needs none.
std::optional<Symptom> find_outage_from_start(const Series& series) {
  constexpr Signal kSignal = Signal::error_share;
  const std::span<const Period> all = series.periods();
  const auto fails = [](const Period& period) { return period.sums.errors > kTuning.most * period.sums.requests; };
  const std::span<const Period> failing(std::ranges::find_if(all, fails), all.end());
  const Sums during = sums_of(failing);
  const bool has_baseline =
      sums_of(all).steps - during.steps >= kTuning.baseline_in_incident || all.front().start != series.first_seen();
  if (has_baseline || !series.cuts().empty() || !fails(all.back()) || during.steps < kTuning.baseline_in_incident ||
      during.errors < std::max(kTuning.failures_at_once, kTuning.most * during.requests)) {
    return std::nullopt;
  }
  const WallTime start = failing.front().start;
  return Symptom{.metric = {kSignal},
                 .start = start,
                 .usual = {.period = {start, start}},
                 .during = activity_of(failing),
                 .evidence = evidence_of_change(kSignal, {0, during.requests}, ratio_of(kSignal, during)),
                 .large = true};
}

}  // namespace

void find_symptoms(const Key& key, KeyPast& past, const FinderOptions& options, bool thorough,
                   std::vector<Symptom>& symptoms) {
  if (past.series.requests() < kTuning.baseline_min || past.series.periods().empty()) return;
  const bool is_idle = past.series.periods().back().sums.requests == 0;
  // A silent key is not examined at every step, so it cannot wait for its turn.
  const Alerts alerts = is_idle ? Alerts{1U << std::to_underlying(Signal::falling_rate), /*is_routine=*/true}
                                : look_out(key.dimension, past.series, options);
  if (alerts.signals.none()) return;
  thorough = thorough || alerts.is_routine;
  const KeySearch search(key, past, options);
  for (const SignalRule& rule : kSignalRules) {
    const bool falls = rule.signal == Signal::falling_rate;
    if (!rule.watches(key.dimension) || !alerts.signals[std::to_underlying(rule.signal)]) continue;
    std::optional<Symptom> symptom = search.find(rule.signal, /*recent=*/true);
    if (thorough && !(symptom && symptom->large)) {
      std::optional<Symptom> older = search.find(rule.signal, /*recent=*/false);
      const bool is_site = key.dimension == Dimension::all || key.dimension == Dimension::server_name;
      if (falls && is_site && !(older && older->large)) older = find_shortfall(key, past, options);
      if (older && older->large) symptom = std::move(older);
    }
    if (!symptom && rule.signal == Signal::error_share && key.dimension == Dimension::all)
      symptom = find_outage_from_start(past.series);
    past.series.lookout.gauges[std::to_underlying(rule.signal)].has_symptom = symptom.has_value();
    if (symptom) symptoms.push_back(std::move(*symptom));
  }
}

std::optional<Symptom> compare(const Key& key, const KeyPast& past, Signal signal, Interval baseline, Interval during,
                               const FinderOptions& options) {
  const std::span<const Period> changed = past.series.periods(during);
  if (changed.empty()) return std::nullopt;
  const std::span<const Period> before =
      past.series.periods({baseline.from, std::min(baseline.to, changed.front().start)});
  if (sums_of(before).requests == 0) return std::nullopt;
  Symptom symptom{
      .key = key, .start = during.from, .usual = expect(past, signal, before), .during = activity_of(changed)};
  const Activity& usual = symptom.usual.activity;
  symptom.metric = best_metric(signal, usual, symptom.during);
  if (is_rate(signal)) symptom.due = due_in(symptom, past.habits, during.to, options).requests;
  symptom.large = reaches_threshold(signal, usual, symptom.during, options.thresholds);
  const std::vector<Ratio> ratios = ratios_of(symptom.metric, before);
  const Ratio is = ratio_of(symptom.metric, symptom.during);
  if (rule_of(signal).direction * (is.value() - sum_of(ratios).value()) > 0) {
    symptom.evidence = evidence_of_change(signal, sum_of(ratios), is) / dispersion(signal, ratios);
  }
  return symptom;
}

std::optional<WallTime> date_jump(const Series& series, const Symptom& symptom) {
  const std::span<const Period> periods = series.periods({symptom.usual.period.from, WallTime::max()});
  const std::vector<Ratio> ratios = ratios_of(symptom.metric, periods);
  const Signal signal = symptom.metric.signal;
  const std::size_t jump = skip_lull(signal, periods, ratios, fit_jump(signal, ratios));
  return jump == 0 || (symptom.gradual && fit_ramp(periods, ratios, jump)) ? std::nullopt
                                                                           : std::optional(periods[jump].start);
}

}  // namespace pinbad::incident
