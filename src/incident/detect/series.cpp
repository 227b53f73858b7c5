#include "incident/detect/series.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pinbad::incident {
namespace {

// With this many, the newest 15 or so are single steps even when they reach back a day.
constexpr std::size_t kPeriodsMax = 64;
constexpr double kLongPauseSteps = 20;
constexpr double kFirstSteps = 10;
constexpr double kIdleStepsPerRequest = 30;  // So a name that came once is soon forgotten, and a rare page is not.

std::string take_bands(HistogramSum& sum) {
  std::vector<Bin> bins;
  sum.take(bins);
  std::string encoded;
  encode_histogram(bins, encoded);
  encoded.shrink_to_fit();
  return encoded;
}

std::size_t bytes_of(const SeriesTable::Map::value_type& entry) {
  return allocated_bytes(sizeof entry) + 2 * sizeof(void*) + text_bytes(entry.first) + entry.second.bytes();
}

}  // namespace

Activity activity_of(std::span<const Period> periods) {
  Activity activity;
  for (const Period& period : periods) {
    activity.sums.add(period.sums);
    // A timer's hits in one request are alike, so together they weigh as one.
    double hits = 0;
    const HistogramView bands(period.bands);
    bands.for_each([&](Bin bin) { hits += static_cast<double>(bin.count); });
    const double scale = period.sums.requests / hits;
    bands.for_each([&](Bin bin) { activity.times.add(bin.bucket, static_cast<double>(bin.count) * scale); });
  }
  return activity;
}

void Series::add(Period period, HistogramSum& scratch) {
  if (!periods_.empty()) {
    periods_.back().sums.steps += idle_steps_;
    total_.steps += idle_steps_;
    const bool was_incident = review(Kind::silence).baseline_from > periods_.back().start;
    if (!was_incident) longest_pause_ = std::max(longest_pause_, idle_steps_);
    if (!was_incident && idle_steps_ >= kLongPauseSteps) burst_rate_ = highest_rate_;
  }
  idle_steps_ = 0;
  highest_rate_ = std::max(highest_rate_, period.sums.requests / std::max(period.sums.steps, 1.0));
  if (periods_.size() == kPeriodsMax) merge_two_periods(scratch);
  total_.add(period.sums);
  band_bytes_ += period.bands.size();
  periods_.push_back(std::move(period));
}

// Merges the neighbours that are shortest for their age; or drops the oldest period, if a day is left without it.
void Series::merge_two_periods(HistogramSum& scratch) {
  auto gone = periods_.begin();
  if (total_.steps - gone->sums.steps >= kStepsInDay) {
    total_.add(gone->sums, -1);
  } else {
    double age = 1;
    double least = std::numeric_limits<double>::infinity();
    for (auto newer = periods_.end() - 1; newer != periods_.begin(); --newer) {
      const double length = (newer->sums.steps + (newer - 1)->sums.steps) / age;
      if (length < least) {
        least = length;
        gone = newer;
      }
      age += newer->sums.steps;
    }
    Period& kept = *(gone - 1);
    kept.sums.add(gone->sums);
    scratch.add(HistogramView(kept.bands));
    scratch.add(HistogramView(gone->bands));
    band_bytes_ -= kept.bands.size();
    kept.bands = take_bands(scratch);
    band_bytes_ += kept.bands.size();
  }
  band_bytes_ -= gone->bands.size();
  periods_.erase(gone);
}

void Series::forget_from(WallTime time) {
  for (; !periods_.empty() && periods_.back().start >= time; periods_.pop_back()) {
    total_.add(periods_.back().sums, -1);
    band_bytes_ -= periods_.back().bands.size();
  }
  if (!periods_.empty() && review(Kind::silence).baseline_from > periods_.back().start) {
    total_.steps -= periods_.back().sums.steps - 1;  // The silence was added to it.
    periods_.back().sums.steps = 1;
  }
  for (Review& review : reviews_) {
    if (review.baseline_from >= time) review = {};
  }
  idle_steps_ = highest_rate_ = 0;
}

std::span<const Period> Series::periods(WallTime from, WallTime to) const {
  return {std::ranges::lower_bound(periods_, from, {}, &Period::start),
          std::ranges::lower_bound(periods_, std::max(from, to), {}, &Period::start)};
}

std::size_t Series::bytes() const {
  return periods_.capacity() * sizeof(Period) + periods_.size() * allocated_bytes(0) + band_bytes_;
}

void SeriesTable::add(const ClosedStep& step, double steps) {
  if (step.keys.empty()) {
    if (Series* all = find({})) all->add_idle(steps);
    return;
  }
  for (const KeyCounts& counts : step.keys) {
    auto entry = series_.find(counts.key);
    if (entry == series_.end()) {
      if (lease_.size() >= bytes_max_) continue;
      entry = series_.try_emplace(Key(counts.key)).first;
      entry->second.is_newcomer = steps_seen_ >= kFirstSteps;
      lease_.grow(bytes_of(*entry) + sizeof(Period));
    }
    entry->second.add(period_of(counts, step.time, steps), scratch_);
  }
  steps_seen_ += steps;

  std::size_t bytes = 0;
  absl::erase_if(series_, [&](Map::value_type& entry) {
    Series& series = entry.second;
    if (series.periods().empty() || series.periods().back().start != step.time) series.add_idle(steps);
    if (series.idle_steps() > std::min(kIdleStepsPerRequest * series.total().requests, kStepsInDay)) return true;
    bytes += bytes_of(entry);
    return false;
  });
  lease_.resize(bytes);
  if (bytes > bytes_max_ / 8 * 7) forget_thinnest();
}

Period SeriesTable::period_of(const KeyCounts& counts, WallTime start, double steps) {
  const double bucket_width = std::log(log_scale::value_of(2) / log_scale::value_of(1));
  Sums sums{steps, counts.requests, counts.errors, counts.seconds, counts.memory_peak, counts.memory_footprint};
  double hits = 0;
  counts.times.for_each([&](Bin bin) {
    const double log_time = bin.bucket * bucket_width;
    const auto count = static_cast<double>(bin.count);
    hits += count;
    sums.log_time += count * log_time;
    sums.log_time_squares += count * log_time * log_time;
    scratch_.add(Distribution::band_of_bucket(bin.bucket), bin.count);
  });
  sums.log_time *= counts.requests / std::max(hits, 1.0);
  sums.log_time_squares *= counts.requests / std::max(hits, 1.0);
  return {start, sums, take_bands(scratch_)};
}

// Frees a quarter of the room, so that the next steps have space to grow in.
void SeriesTable::forget_thinnest() {
  std::vector<std::pair<double, Map::iterator>> by_rate;
  for (auto entry = series_.begin(); entry != series_.end(); ++entry) {
    const Series& series = entry->second;
    // The added steps rank a name that has come once below one that keeps coming.
    by_rate.emplace_back(series.total().requests / (series.total().steps + series.idle_steps() + kStepsInHour), entry);
  }
  std::ranges::sort(by_rate, {}, [](const auto& ranked) { return ranked.first; });
  for (const auto& [rate, entry] : by_rate) {
    if (lease_.size() <= bytes_max_ / 4 * 3) break;
    lease_.shrink(bytes_of(*entry));
    series_.erase(entry);
  }
}

Series* SeriesTable::find(const Key& key) {
  const auto entry = series_.find(key);
  return entry == series_.end() ? nullptr : &entry->second;
}

}  // namespace pinbad::incident
