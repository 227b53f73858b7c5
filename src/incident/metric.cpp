#include "incident/metric.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pinbad::incident {
namespace {

// Times too short to matter, or to be measured well, make no large ratios.
double time_ratio(double before, double during) {
  constexpr double kLeastSeconds = 50e-6;
  return std::max(during, kLeastSeconds) / std::max(before, kLeastSeconds);
}

double mean_time_ratio(const Activity& before, const Activity& during) {
  return time_ratio(ratio_of(Signal::timer_time, before.sums).value(),
                    ratio_of(Signal::timer_time, during.sums).value());
}

double value_of_band(std::uint32_t band) { return log_scale::value_of(band * Distribution::kBucketsPerBand + 1); }

// Times have heavy tails, so the few slowest requests count as no slower than the next.
double capped_mean_ratio(const Activity& before, const Activity& during) {
  std::uint32_t cap = Distribution::kBands - 1;
  for (double above = during.times.counts[cap]; cap > 0 && above < kAffectedMin; above += during.times.counts[cap])
    --cap;
  const auto capped_mean = [cap](const Activity& side) {
    Ratio kept;
    for (std::uint32_t band = 0; band < Distribution::kBands; ++band) {
      const double count = side.times.counts[band];
      if (count == 0) continue;
      kept = kept + Ratio{count * value_of_band(std::min(band, cap)), count * value_of_band(band)};
    }
    return ratio_of(Signal::timer_time, side.sums).value() * kept.value();
  };
  return time_ratio(capped_mean(before), capped_mean(during));
}

// Where about 5% of requests are of a slower sort, p95 leaps by chance. So there must also be clearly more slow ones.
bool p95_has_risen(const Activity& before, const Activity& during, double ratio) {
  constexpr double kEvidenceMin = 8;
  if (time_ratio(before.times.percentile(95), during.times.percentile(95)) < ratio) return false;
  const Metric slow{Signal::slow_share, Distribution::band_of(ratio * before.times.percentile(95))};
  const Ratio was = ratio_of(slow, before);
  const Ratio is = ratio_of(slow, during);
  return is.amount >= kAffectedMin && is.value() > 1.5 * was.value() && evidence_of_two_shares(was, is) >= kEvidenceMin;
}

}  // namespace

Kind kind_of(Signal signal) {
  switch (signal) {
    case Signal::slow_share:
    case Signal::timer_time:
      return Kind::slower;
    case Signal::error_share:
      return Kind::errors;
    case Signal::rate:
      return Kind::traffic;
    case Signal::silence:
      return Kind::silence;
    case Signal::memory_peak:
    case Signal::memory_footprint:
      return Kind::memory;
  }
  std::unreachable();
}

Ratio ratio_of(Signal signal, const Sums& sums) {
  switch (signal) {
    case Signal::slow_share:
    case Signal::timer_time:
      return {sums.seconds, sums.requests};
    case Signal::error_share:
      return {sums.errors, sums.requests};
    case Signal::rate:
    case Signal::silence:
      return {sums.requests, sums.steps};
    case Signal::memory_peak:
      return {sums.memory_peak, sums.requests};
    case Signal::memory_footprint:
      return {sums.memory_footprint, sums.requests};
  }
  std::unreachable();
}

Ratio ratio_of(Metric metric, const Activity& activity) {
  if (metric.signal != Signal::slow_share) return ratio_of(metric.signal, activity.sums);
  return {activity.times.from(metric.slow_band), activity.sums.requests};
}

double evidence_of_change(Signal signal, Ratio before, Ratio during) {
  return is_share(signal) ? evidence_of_two_shares(before, during) : evidence_of_two_rates(before, during);
}

Metric best_metric(Signal signal, const Activity& before, const Activity& during) {
  Metric best{signal};
  if (signal != Signal::slow_share) return best;
  double best_evidence = 0;
  Ratio slow_before{0, before.sums.requests};
  Ratio slow_during{0, during.sums.requests};
  for (std::uint32_t band = Distribution::kBands - 1; band > 0; --band) {
    slow_before.amount += before.times.counts[band];
    slow_during.amount += during.times.counts[band];
    if (during.times.counts[band] == 0 || slow_during.value() <= slow_before.value()) continue;
    const double evidence = evidence_of_change(signal, slow_before, slow_during);
    if (evidence <= best_evidence) continue;
    best_evidence = evidence;
    best.slow_band = band;
  }
  return best;
}

double threshold_size(Kind kind, const Thresholds& thresholds) {
  switch (kind) {
    case Kind::slower:
      return std::log(thresholds.slower_ratio);
    case Kind::errors:
      return thresholds.error_points / 100;
    case Kind::traffic:
    case Kind::silence:
      return std::log(thresholds.traffic_ratio);
    case Kind::memory:
      return std::log(thresholds.memory_ratio);
  }
  std::unreachable();
}

bool reaches_threshold(Signal signal, const Activity& before, const Activity& during, const Thresholds& thresholds) {
  const Kind kind = kind_of(signal);
  // A measured change counts from this share of its threshold, so that one right at the threshold is not missed half
  // of the time. A leak is measured over its latest steps, and has grown since.
  const double tolerance = kind == Kind::memory ? 0.75 : 0.85;
  const double least = tolerance * threshold_size(kind, thresholds);
  const double was = ratio_of(signal, before.sums).value();
  const double is = ratio_of(signal, during.sums).value();
  switch (kind) {
    case Kind::slower:
      return capped_mean_ratio(before, during) >= std::exp(least) || p95_has_risen(before, during, std::exp(least));
    case Kind::errors:
      return is - was >= least;
    case Kind::traffic:
      return is >= was * std::exp(least);
    case Kind::silence:
      return is == 0;
    case Kind::memory:
      return was > 0 && is >= was * std::exp(least);
  }
  std::unreachable();
}

Levels levels_of(Signal signal, const Activity& before, const Activity& during, Duration step) {
  const Kind kind = kind_of(signal);
  if (kind == Kind::slower) {
    return {before.times.percentile(95), during.times.percentile(95), mean_time_ratio(before, during)};
  }
  const double unit = is_of_rate(kind) ? to_seconds(step) : 1;
  return {ratio_of(signal, before.sums).value() / unit, ratio_of(signal, during.sums).value() / unit};
}

double requests_affected(Metric metric, const Activity& before, const Activity& during) {
  const auto excess = [&](Metric of) {
    const Ratio now = ratio_of(of, during);
    return now.amount - now.base * ratio_of(of, before).value();
  };
  if (metric.signal == Signal::silence) return std::max(-excess(metric), 0.0);
  if (metric.signal == Signal::rate || is_share(metric.signal)) return std::max(excess(metric), 0.0);
  return during.sums.requests;
}

}  // namespace pinbad::incident
