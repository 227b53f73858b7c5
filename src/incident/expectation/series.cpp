#include "incident/expectation/series.h"

#include <algorithm>
#include <cmath>

#include "incident/tuning.h"
#include "pinbad/base/memory.h"

namespace pinbad::incident {

namespace {

void join(Period& older, Period& newer, HistogramSum& scratch) {
  older.end = newer.end;
  older.sums.add(newer.sums);
  if (older.bands.empty()) older.bands.swap(newer.bands);
  if (newer.bands.empty()) return;
  scratch.add(HistogramView(older.bands));
  scratch.add(HistogramView(newer.bands));
  older.bands = take_bands(scratch);
}

}  // namespace

std::string take_bands(HistogramSum& sum) {
  thread_local std::string scratch;
  scratch.resize(std::max(scratch.size(), (sum.bins_max() + 1) * kBinBytesMax));
  return {scratch.data(), sum.take_encoded(scratch.data())};
}

Sums sums_of(std::span<const Period> periods) {
  Sums sums;
  for (const Period& period : periods) sums.add(period.sums);
  return sums;
}

Activity activity_of(std::span<const Period> periods) {
  Activity activity{sums_of(periods)};
  for (const Period& period : periods) {
    // A timer's hits in one request are alike, so together they weigh as one.
    double hits = 0;
    const HistogramView bands(period.bands);
    bands.for_each([&](Bin bin) { hits += static_cast<double>(bin.count); });
    bands.for_each(
        [&](Bin bin) { activity.times.add(bin.bucket, static_cast<double>(bin.count) * period.sums.timed / hits); });
  }
  return activity;
}

void Series::add(Period period, HistogramSum& scratch) {
  if (period.sums.requests > 0) {
    if (requests_ == 0) first_seen_ = period.start;
    last_seen_ = period.end;
    requests_ += period.sums.requests;
    if (requests_ >= kTuning.requests_min) established_ = std::min(established_, period.end);
  } else if (!periods_.empty() && periods_.back().sums.requests == 0 && periods_.back().end == period.start) {
    periods_.back().sums.add(period.sums);
    periods_.back().end = period.end;
    return;
  }
  if (periods_.size() == kPeriodsMax) merge_periods(scratch);
  band_bytes_ += period.bands.size();
  periods_.push_back(std::move(period));
  if (periods_.size() < kPeriodsMax) return;
  // The next call will merge them, and nothing has read most of them for some steps.
  for (const Period& each : periods_) {
    __builtin_prefetch(&each);
    __builtin_prefetch(&each.bands);
  }
}

// Drops the oldest period, if a day is left without it, and enough requests. Merges the neighbours that are shortest
// for their age, several pairs at once, since finding them costs more than merging them. A cut or a gap between two
// periods is kept for as long as others can merge.
void Series::merge_periods(HistogramSum& scratch) {
  constexpr float kEdgeWeight = 100;
  constexpr float kNearlyAsShort = 1.3;
  std::array<float, kPeriodsMax> lengths;  // Of each period and the next, for their age.
  lengths.back() = HUGE_VALF;
  float age = 1;
  float requests = 0;
  for (std::size_t i = kPeriodsMax - 1; i-- > 0;) {
    const Period& newer = periods_[i + 1];
    const bool is_edge = periods_[i].end != newer.start || std::ranges::count(cuts_, newer.start, &Cut::time) > 0;
    lengths[i] = (periods_[i].sums.steps + newer.sums.steps) * (is_edge ? kEdgeWeight : 1) / age;
    age += newer.sums.steps;
    requests += newer.sums.requests;
  }
  const bool drops_oldest = age > kStepsInDay && requests > kTuning.baseline_requests;
  if (drops_oldest) std::erase_if(cuts_, [&](const Cut& cut) { return !cut.is_open && cut.time <= periods_[0].start; });
  const float longest = kNearlyAsShort * std::ranges::min(lengths);

  std::size_t count = 0;
  band_bytes_ = 0;
  for (std::size_t i = drops_oldest ? 1 : 0; i < kPeriodsMax; ++i) {
    Period& kept = periods_[count];
    if (count++ < i) kept = std::move(periods_[i]);
    if (lengths[i] <= longest) join(kept, periods_[++i], scratch);
    band_bytes_ += kept.bands.size();
  }
  periods_.resize(count);
}

void Series::forget(Interval time) {
  lookout = {};
  std::erase_if(periods_, [&](const Period& period) {
    const Duration overlap = std::min(period.end, time.to) - std::max(period.start, time.from);
    // An old, long period is worth more than it is spoilt.
    const bool is_spoilt = 4 * overlap > period.end - period.start;
    if (is_spoilt) band_bytes_ -= period.bands.size();
    return is_spoilt;
  });
}

void Series::cut(const Cut& cut) {
  uncut(cut.kind, cut.time);
  // Of the settled ones, only the last counts.
  if (!cut.is_open) {
    std::erase_if(cuts_, [&](const Cut& old) { return old.kind == cut.kind && !old.is_open && old.time < cut.time; });
  }
  cuts_.push_back(cut);
}

void Series::settle(Kind kind, WallTime time) {
  const auto open = std::ranges::find_if(cuts_, [&](const Cut& cut) { return cut.kind == kind && cut.time == time; });
  if (open != cuts_.end()) cut({kind, time, open->rate_before, /*is_open=*/false});
}

void Series::uncut(Kind kind, WallTime time) {
  lookout = {};
  std::erase_if(cuts_, [&](const Cut& cut) { return cut.kind == kind && cut.time == time; });
}

std::span<const Period> Series::periods(Interval time) const {
  const auto first = std::ranges::upper_bound(periods_, time.from, {}, &Period::end);
  return {first, std::max(first, std::ranges::lower_bound(periods_, time.to, {}, &Period::start))};
}

std::span<const Period> Series::latest(double steps) const {
  std::size_t count = 0;
  while (count < periods_.size() && steps > 0) steps -= periods_[periods_.size() - ++count].sums.steps;
  return periods().last(count);
}

std::size_t Series::bytes() const {
  return periods_.capacity() * sizeof(Period) + periods_.size() * allocated_bytes(0) + band_bytes_ +
         cuts_.capacity() * sizeof(Cut);
}

}  // namespace pinbad::incident
