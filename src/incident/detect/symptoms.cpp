// Every signal is a ratio of two sums, so one test serves them all. Split the key's periods in two at each possible
// start, take the split with the most evidence of two levels, and discount that by how much the baseline itself varies
// from period to period. Then ask that the change is large, and that it lasts.
#include "incident/detect/symptoms.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "incident/metric.h"

namespace pinbad::incident {
namespace {

constexpr double kBaselineStepsMin = 20;
constexpr double kBaselineSteps = 60;      // A baseline has this many if it can, and three times the steps after it,
constexpr double kBaselineRequests = 300;  // and this many requests.
constexpr double kChangeStepsMin = 7;
constexpr std::size_t kChangePeriodsMin = 5;
constexpr double kRequestsMin = 30;  // On each side.
constexpr double kRecentSteps = 30;  // A rate that takes longer to rise is a swell, and no flood.
constexpr double kFloodRateMin = 5;  // Requests a step.
// Rates wander with the site's, so a thin key passes the usual evidence by chance. A real flood or silence soon has
// more.
constexpr double kEvidenceOfRate = 1.5 * kEvidenceToBelieve;
constexpr double kThinRequests = 5;  // A key with fewer in a step is searched only now and then.
constexpr double kSilentStepsMin = 8;
constexpr double kDilutedShare = 0.25;  // A change this far towards its threshold may reach it in a part of the key.

// Periods from `baseline` up to `start` are before a change; those from `start` on are during it.
struct Split {
  std::size_t baseline = 0;
  std::size_t start = 0;
};

bool is_count(Signal signal) { return is_share(signal) || is_of_rate(kind_of(signal)); }

Ratio sum_of(std::span<const Ratio> ratios) {
  Ratio sum;
  for (const Ratio ratio : ratios) sum = sum + ratio;
  return sum;
}

std::vector<Ratio> ratios_of(Metric metric, std::span<const Period> periods) {
  std::vector<Ratio> ratios;
  for (const Period& period : periods) {
    Ratio ratio = ratio_of(metric.signal, period.sums);
    if (metric.signal == Signal::slow_share) {
      Ratio slow;
      HistogramView(period.bands).for_each([&](Bin bin) {
        const auto count = static_cast<double>(bin.count);
        slow = slow + Ratio{bin.bucket >= metric.slow_band ? count : 0, count};
      });
      ratio.amount = slow.value() * ratio.base;
    }
    ratios.push_back(ratio);
  }
  return ratios;
}

// How many times more the baseline varies than evidence_of_change() assumes: Pearson's statistic for each degree of
// freedom. Counts are never taken to be steadier than chance, nor means to be steadier than 10% a request.
double dispersion(Signal signal, std::span<const Ratio> baseline) {
  const double level = sum_of(baseline).value();
  const double least = is_count(signal) ? 1 : level / 100;
  const double variance = is_share(signal) ? level * (1 - level) : level;
  if (variance <= 0 || baseline.size() < 2) return is_count(signal) ? 1 : HUGE_VAL;
  double squares = 0;
  for (const Ratio ratio : baseline) squares += std::pow(ratio.value() - level, 2) * ratio.base / variance;
  return std::max(least, squares / static_cast<double>(baseline.size() - 1));
}

// Spikes raise the mean of the steps around them too. A change that lasts is still there without its highest period and
// those that stand out, and in each third of its time.
bool lasts(Signal signal, double level_before, std::span<const Ratio> during) {
  constexpr double kEvidenceOfSpike = 3;
  const auto rise = [&](Ratio ratio) { return ratio.value() - level_before; };
  const Ratio whole = sum_of(during);
  const Ratio* highest = &*std::ranges::max_element(during, {}, &Ratio::value);
  Ratio ordinary;
  for (const Ratio& ratio : during) {
    const bool stands_out = rise(ratio) > 1.6 * rise(whole) &&
                            (!is_count(signal) || evidence_of_change(signal, ratio, whole - ratio) > kEvidenceOfSpike);
    if (&ratio != highest && !stands_out) ordinary = ordinary + ratio;
  }
  const std::size_t third = (during.size() + 1) / 3;
  return rise(ordinary) > rise(whole) / 2 &&
         std::min({rise(sum_of(during.first(third))), rise(sum_of(during.subspan(third, during.size() - 2 * third))),
                   rise(sum_of(during.last(third)))}) > rise(whole) / 4;
}

// The start of the jump that best separates the two sides.
std::size_t fit_jump(Signal signal, std::span<const Ratio> ratios) {
  const Ratio total = sum_of(ratios);
  std::pair<double, std::size_t> best;
  Ratio before;
  for (std::size_t start = 1; start < ratios.size(); ++start) {
    before = before + ratios[start - 1];
    if (before.value() < total.value())
      best = std::max(best, {evidence_of_change(signal, before, total - before), start});
  }
  return best.second;
}

// The squares that are left when the ratios are fitted with a straight line in shape(period).
double misfit(std::span<const Ratio> ratios, auto shape) {
  const Ratio total = sum_of(ratios);
  double shape_sum = 0;
  double shape_squares = 0;
  double products = 0;
  double squares = 0;
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    const double deviation = ratios[i].value() - total.value();
    shape_sum += ratios[i].base * shape(i);
    shape_squares += ratios[i].base * shape(i) * shape(i);
    products += ratios[i].base * shape(i) * deviation;
    squares += ratios[i].base * deviation * deviation;
  }
  return squares - products * products / (shape_squares - shape_sum * shape_sum / total.base);
}

// A point in time, as a period and the steps into it.
struct Place {
  std::size_t period = 0;
  int steps = 0;
};

// The start of a ramp that fits clearly better than a jump at `jump`, if there is one.
std::optional<Place> fit_ramp(std::span<const Period> periods, std::span<const Ratio> ratios, std::size_t jump) {
  constexpr double kVariancesBetter = 12;
  constexpr double kPlacesInPeriod = 4;
  std::vector<double> edges{0};
  for (const Period& period : periods) edges.push_back(edges.back() + period.sums.steps);
  Place best;
  double least_misfit = HUGE_VAL;
  for (Place place{1}; place.period <= jump; place = {place.period + 1}) {
    const double length = periods[place.period].sums.steps;
    for (; place.steps < length; place.steps += static_cast<int>(std::ceil(length / kPlacesInPeriod))) {
      const auto area = [&](double edge) {
        return std::pow(std::max(edge - edges[place.period] - place.steps, 0.0), 2);
      };
      const double own =
          misfit(ratios, [&](std::size_t i) { return (area(edges[i + 1]) - area(edges[i])) / periods[i].sums.steps; });
      if (own >= least_misfit) continue;
      least_misfit = own;
      best = place;
    }
  }
  const double gain = misfit(ratios, [&](std::size_t i) { return i >= jump ? 1.0 : 0.0; }) - least_misfit;
  return gain > kVariancesBetter * least_misfit / static_cast<double>(ratios.size()) ? std::optional(best)
                                                                                     : std::nullopt;
}

Activity without_stalls(std::span<const Period> periods) {
  Sums all;
  for (const Period& period : periods) all.add(period.sums);
  std::vector<const Period*> ranked;
  for (const Period& period : periods) ranked.push_back(&period);
  std::ranges::sort(ranked, std::greater(), [&](const Period* period) {
    return period->sums.log_time - period->sums.requests * all.log_time / all.requests;
  });
  Activity activity;
  for (const Period* period : std::span(ranked).subspan(kStallSteps)) activity.add(activity_of({period, 1}));
  return activity;
}

// In the unit of Symptom::size.
double size_of(Signal signal, const Sums& before, const Sums& during) {
  if (signal == Signal::slow_share) return during.log_time / during.requests - before.log_time / before.requests;
  const double was = ratio_of(signal, before).value();
  const double is = ratio_of(signal, during).value();
  return signal == Signal::error_share ? is - was : std::log(is / was);
}

// Looks for a rise of one signal in one key.
class RiseSearch {
 public:
  RiseSearch(std::span<const Period> periods, const FinderOptions& options) : periods_(periods), options_(options) {
    running_.reserve(periods.size() + 1);
    for (const Period& period : periods) {
      running_.push_back(running_.back());
      running_.back().add(period.sums);
    }
  }

  // Among the starts of the last kRecentSteps, or among the older ones.
  [[nodiscard]] std::optional<Symptom> find(Signal signal, bool recent) const {
    const double least_size = threshold_size(kind_of(signal), options_.thresholds) * (recent ? kDilutedShare : 0.4);
    std::pair<double, Split> best;
    std::size_t baseline = periods_.size();
    for (std::size_t start = periods_.size(); running_[start].steps >= kBaselineStepsMin; --start) {
      const Sums during = sums(start, periods_.size());
      if (recent && during.steps > kRecentSteps) break;
      if ((!recent && during.steps <= kRecentSteps) || !is_long_enough(during, periods_.size() - start)) continue;
      baseline = baseline_for(start, std::min(baseline, start));
      const double promise = promise_of(signal, sums(baseline, start), during, least_size);
      if (promise > best.first) best = {promise, {baseline, start}};
    }
    return best.first > 0 ? test(signal, best.second) : std::nullopt;
  }

 private:
  [[nodiscard]] Sums sums(std::size_t from, std::size_t to) const {
    Sums sums = running_[to];
    sums.add(running_[from], -1);
    return sums;
  }

  [[nodiscard]] static bool is_long_enough(const Sums& during, std::size_t periods) {
    return during.steps >= kChangeStepsMin && periods >= kChangePeriodsMin && during.requests >= kRequestsMin;
  }

  // The latest period, not after `latest`, from which the baseline for `start` is long enough.
  [[nodiscard]] std::size_t baseline_for(std::size_t start, std::size_t latest) const {
    const double steps = std::max(kBaselineSteps, 3 * (running_.back().steps - running_[start].steps));
    while (latest > 0 && (running_[start].steps - running_[latest].steps < steps ||
                          running_[start].requests - running_[latest].requests < kBaselineRequests)) {
      --latest;
    }
    return latest;
  }

  // Ranks the splits from their sums alone, which is cheap; 0 for one that is not worth a test.
  [[nodiscard]] static double promise_of(Signal signal, const Sums& before, const Sums& during, double least_size) {
    const Ratio was = ratio_of(signal, before);
    const Ratio is = ratio_of(signal, during);
    if (signal != Signal::rate && before.requests < kRequestsMin) return 0;
    if (signal != Signal::slow_share) {
      const bool risen = signal == Signal::error_share ? is.value() - was.value() >= least_size
                                                       : is.value() > was.value() * (1 + least_size);
      return risen ? evidence_of_change(signal, was, is) : 0;
    }
    // A shift of all requests shows best in the logarithms, and one of a few in the mean.
    const double shift = size_of(signal, before, during);
    const double rise = is.value() / was.value() - 1;
    if (shift <= 0 || (shift < least_size && rise < least_size)) return 0;
    const double mean_log = before.log_time / before.requests;
    const double variance = std::max(before.log_time_squares / before.requests - mean_log * mean_log, 0.01);
    const double score = shift * shift / variance / (1 / before.requests + 1 / during.requests);
    return score >= 8 || rise >= 0.8 ? score : 0;
  }

  [[nodiscard]] std::optional<Symptom> test(Signal signal, Split split) const {
    const std::span<const Period> periods = periods_.subspan(split.baseline);
    Metric metric{signal};
    if (signal == Signal::slow_share) {
      const std::size_t guess = split.start - split.baseline;
      metric = best_metric(signal, activity_of(periods.first(guess)), activity_of(periods.subspan(guess)));
    }
    const std::vector<Ratio> all_ratios = ratios_of(metric, periods);
    const std::span<const Ratio> ratios = all_ratios;
    const std::size_t jump = fit_jump(signal, ratios);
    if (jump == 0 || !is_long_enough(sums(split.baseline + jump, periods_.size()), periods.size() - jump)) return {};
    const Ratio was = sum_of(ratios.first(jump));
    const Ratio is = sum_of(ratios.subspan(jump));
    // A rare page's few bad requests are spread over many steps, so two such mishaps look like a change that lasts.
    const bool is_thin = is.base < kThinRequests * sums(split.baseline + jump, periods_.size()).steps;
    if (is_share(signal) && is.amount - is.base * was.value() < (is_thin ? 2 : 1) * kAffectedMin) return {};
    if (!lasts(signal, was.value(), ratios.subspan(jump))) return {};

    const std::optional<Place> ramp = fit_ramp(periods, ratios, jump);
    const Place start = ramp.value_or(Place{jump});
    const double evidence = evidence_of_change(signal, was, is) / dispersion(signal, ratios.first(start.period));
    if (!(evidence >= kEvidenceToLook) || sums(0, split.baseline + jump).steps < kBaselineStepsMin) return {};

    // A ramp is as large as it has become.
    const std::size_t reached =
        ramp ? periods.size() - std::max<std::size_t>((periods.size() - jump) / 2, kChangePeriodsMin) : jump;
    const Activity during = (kind_of(signal) == Kind::slower ? without_stalls : activity_of)(periods.subspan(reached));
    const Activity before = activity_of(periods.first(start.period));
    return Symptom{.metric = metric,
                   .baseline_start = periods.front().start,
                   .start = periods[start.period].start + start.steps * options_.step,
                   .evidence = evidence,
                   .size = size_of(signal, before.sums, sums(split.baseline + start.period, periods_.size())),
                   .large = reaches_threshold(signal, before, during, options_.thresholds),
                   .gradual = ramp.has_value()};
  }

  std::span<const Period> periods_;
  const FinderOptions& options_;
  std::vector<Sums> running_{Sums()};  // Of the periods before each.
};

// New pages, releases and machines come and grow in the ordinary course of things.
bool is_established(const Series& series) { return !series.is_newcomer || series.total().steps >= kStepsInHour; }

// Not a rare page that has a few visitors, a new key that is being phased in, or a job that runs now and then.
bool is_flood(const Key& key, const Series& series, const Symptom& symptom) {
  const double rate = ratio_of(Signal::rate, activity_of(series.periods(symptom.start)).sums).value();
  return symptom.large && symptom.evidence >= kEvidenceOfRate &&
         rate >= std::max(kFloodRateMin, 2 * series.burst_rate()) &&
         (key.dimension == Dimension::script_name || is_established(series));
}

std::optional<Symptom> find_silence(const Key& key, const Series& series, Duration step) {
  if (series.idle_steps() < std::max(kSilentStepsMin, 3 * series.longest_pause())) return {};
  if (key.dimension == Dimension::script_name && !is_established(series)) return {};
  const std::span<const Period> baseline = latest_periods(series, kBaselineSteps);
  if (baseline.empty() || baseline.back().start < series.review(Kind::silence).baseline_from) return {};
  const std::vector<Ratio> ratios = ratios_of({Signal::silence}, baseline);
  const Ratio was = sum_of(ratios);
  const double evidence = evidence_of_change(Signal::silence, was, {0, series.idle_steps()});
  if (was.base < kBaselineStepsMin || evidence / dispersion(Signal::silence, ratios) < kEvidenceOfRate) return {};
  return Symptom{
      .metric = {Signal::silence},
      .baseline_start = baseline.front().start,
      .start = baseline.back().start + step,
      .evidence = evidence,  // Not discounted, so that of the keys that stop together the widest comes first.
      .large = true};
}

std::span<const Signal> signals_of(Dimension dimension) {
  static constexpr std::array kOfTimers{Signal::slow_share, Signal::timer_time};
  static constexpr std::array kOfRequests{Signal::slow_share, Signal::error_share, Signal::rate, Signal::memory_peak,
                                          Signal::memory_footprint};
  if (dimension == Dimension::timer) return kOfTimers;
  return kOfRequests;
}

}  // namespace

void find_symptoms(const Key& key, const Series& series, const FinderOptions& options, bool thorough,
                   std::vector<Symptom>& symptoms) {
  const auto add = [&](std::optional<Symptom> symptom) {
    if (!symptom) return;
    symptom->key = key;
    symptoms.push_back(std::move(*symptom));
  };
  if (series.idle_steps() > 0) {
    if (key.dimension != Dimension::tag && key.dimension != Dimension::timer)
      add(find_silence(key, series, options.step));
    return;
  }
  if (series.total().requests < kRequestsMin || (!thorough && series.periods().back().sums.requests < kThinRequests))
    return;

  const RiseSearch whole(series.periods(), options);
  for (const Signal signal : signals_of(key.dimension)) {
    const std::span<const Period> periods = series.periods(series.review(kind_of(signal)).baseline_from);
    std::optional<RiseSearch> part;
    const RiseSearch& search = periods.size() == series.periods().size() ? whole : part.emplace(periods, options);
    std::optional<Symptom> symptom = search.find(signal, /*recent=*/true);
    if (signal == Signal::rate) {
      if (symptom && is_flood(key, series, *symptom)) add(std::move(symptom));
      continue;
    }
    if (thorough && !(symptom && symptom->large)) {
      if (auto older = search.find(signal, /*recent=*/false); older && older->large) symptom = std::move(older);
    }
    add(std::move(symptom));
  }
}

std::optional<WallTime> date_jump(const Series& series, Metric metric, WallTime baseline_start) {
  const std::span<const Period> periods = series.periods(baseline_start);
  const std::vector<Ratio> ratios = ratios_of(metric, periods);
  const std::size_t jump = fit_jump(metric.signal, ratios);
  return jump == 0 || fit_ramp(periods, ratios, jump) ? std::nullopt : std::optional(periods[jump].start);
}

std::span<const Period> latest_periods(const Series& series, double steps) {
  const std::span<const Period> periods = series.periods();
  std::size_t count = 0;
  while (count < periods.size() && steps > 0) steps -= periods[periods.size() - ++count].sums.steps;
  return periods.last(count);
}

}  // namespace pinbad::incident
