#include "incident/expectation/past.h"

#include <algorithm>
#include <cmath>

#include "incident/expectation/habits.h"
#include "incident/metric.h"
#include "incident/tuning.h"

namespace pinbad::incident {
namespace {

constexpr std::uint64_t kSweepEvery = 30;    // Steps.
constexpr double kIdleStepsPerRequest = 30;  // So a name that came once is soon forgotten, and a nightly job is not.
constexpr double kIdleStepsMax = 8 * kStepsInDay;

// The key's rate in `time`. Nothing if most of that is missing, or an open incident touches it.
std::optional<double> rate_in(const Series& series, Interval time) {
  const auto touches = [&](const Series::Cut& cut) { return cut.is_open && cut.time < time.to; };
  if (std::ranges::any_of(series.cuts(), touches)) return std::nullopt;
  Sums sums;
  Duration seen{};
  for (const Period& period : series.periods(time)) {
    const Duration overlap = std::min(period.end, time.to) - std::max(period.start, time.from);
    sums.add(period.sums, to_seconds(overlap) / to_seconds(period.end - period.start));
    seen += overlap;
  }
  return 4 * seen >= time.to - time.from ? std::optional(rate_of(sums)) : std::nullopt;
}

}  // namespace

void FadingRate::add(double requests, double covered, double site_steps) {
  const double steps = requests_ == 0 ? covered : site_steps - site_steps_;
  const double kept =
      std::max(1 - std::max(requests / kTuning.baseline_requests, steps / kTuning.rate_baseline_max), 0.0);
  requests_ = kept * requests_ + requests;
  steps_ = kept * steps_ + std::min(steps, kTuning.rate_baseline_max);
  site_steps_ = site_steps;
}

Past::Past(const FinderOptions& options, MemoryBudget& memory, std::size_t bytes_max, const LongMemory& habits)
    : options_(options), lease_(memory), bytes_max_(bytes_max) {
  for (const auto& [key, own] : habits) {
    Item& item = *keys_.try_emplace(key).first;
    item.second.habits = own;
    charge(item);
  }
}

std::span<Past::Item* const> Past::add(const ClosedStep& step) {
  if (lease_.size() > bytes_max_ / 8 * 7) forget_thinnest_keys();
  if (++steps_ % kSweepEvery == 0) forget_idle_keys();
  // A half hour is learnt when the next is over, since by then its incidents have shown.
  if (round_down(step.time, kSlot) > round_down(now_ - Duration(1), kSlot)) {
    learn_rates(round_down(now_ - Duration(1), kSlot) - kSlot);
  }
  // Empty periods must not reach over time in which nobody listened.
  if (step.time > now_) {
    for (auto& [key, entry] : keys_) {
      catch_up(entry);
      entry.until = step.time;
    }
  }

  const Interval time{step.time, step.time + std::max(step.covered, options_.step)};
  const Sums site{.steps = options_.steps_in(step.covered), .requests = step.keys.empty() ? 0 : step.keys[0].requests};
  to_examine_.clear();
  for (const KeyCounts& counts : step.keys) {
    auto found = keys_.find(counts.key);
    if (found == keys_.end()) {
      if (lease_.size() >= bytes_max_ && counts.key.dimension != Dimension::all) {
        ++keys_skipped_;
        continue;
      }
      found = keys_.try_emplace(Key(counts.key)).first;
    }
    Entry& entry = found->second;
    catch_up(entry).series.add(period_of(counts, time, site), scratch_);
    entry.counted.add(site);
    entry.rate.add(counts.requests, site.steps, entry.counted.steps);
    entry.until = time.to;
    charge(*found);
    to_examine_.push_back(&*found);
  }
  site_.add(site);
  if (!step.keys.empty()) began_ = std::min(began_, step.time);
  now_ = time.to;

  // The site's own silence is looked for at each step, and that of its parts at each third.
  const auto examine_if_missed = [&](Item& item) {
    const double idle = options_.steps_in(now_ - item.second.series.last_seen());
    if (idle == 0 || idle > rule_of(Signal::falling_rate).longest) return;
    if (2 * idle * item.second.rate.per_step() < kTuning.rate_change_min && item.first.dimension != Dimension::all)
      return;
    catch_up(item.second);
    to_examine_.push_back(&item);
  };
  if (steps_ % 3 == 0) {
    std::ranges::for_each(keys_, examine_if_missed);
  } else if (const auto all = keys_.find(KeyView()); all != keys_.end()) {
    examine_if_missed(*all);
  }
  return to_examine_;
}

KeyPast& Past::catch_up(Entry& entry) {
  if (site_.steps > entry.counted.steps && entry.series.requests() > 0 && entry.until < now_) {
    const BasicSums<float> idle{.steps = static_cast<float>(site_.steps - entry.counted.steps),
                                .others = static_cast<float>(site_.requests - entry.counted.requests)};
    entry.series.add({entry.until, now_, idle}, scratch_);
  }
  entry.counted = site_;
  entry.until = std::max(entry.until, now_);
  return entry;
}

Period Past::period_of(const KeyCounts& counts, Interval time, const Sums& site) {
  static const double bucket_width = std::log(log_scale::value_of(2) / log_scale::value_of(1));
  Sums sums{.steps = site.steps,
            .requests = counts.requests,
            .others = std::max(site.requests - counts.requests, 0.0),
            .errors = counts.errors,
            .sampled = counts.sampled,
            .refused = counts.refused,
            .seconds = counts.seconds,
            .memory_peak = counts.memory_peak,
            .memory_footprint = counts.memory_footprint};
  double hits = 0;
  counts.times.for_each([&](Bin bin) {
    // Times that a log's clock cannot resolve count as a tenth of a millisecond.
    constexpr std::uint32_t kLeastBucket = 268;
    const double log_time = (std::max(bin.bucket, kLeastBucket) - kLeastBucket) * bucket_width;
    const auto count = static_cast<double>(bin.count);
    hits += count;
    sums.log_time += count * log_time;
    sums.log_time_squares += count * log_time * log_time;
    scratch_.add(Distribution::band_of_bucket(bin.bucket), bin.count);
  });
  sums.timed = std::min(hits, counts.requests);
  sums.log_time *= sums.timed / std::max(hits, 1.0);
  sums.log_time_squares *= sums.timed / std::max(hits, 1.0);
  Period period{time.from, time.to, {}, take_bands(scratch_)};
  period.sums.add(sums);
  return period;
}

void Past::charge(Item& item) {
  auto& [key, entry] = item;
  constexpr std::size_t kUnit = 256;  // So the charge seldom changes.
  const std::size_t others = lease_.size() - entry.bytes;
  entry.bytes = allocated_bytes(sizeof item) + 2 * sizeof(void*) + text_bytes(key) + entry.series.bytes() +
                entry.habits.rates.capacity() + entry.habits.precedents.capacity() * sizeof(Precedent);
  entry.bytes = (entry.bytes + kUnit - 1) / kUnit * kUnit;
  lease_.resize(others + entry.bytes);
}

void Past::learn_rates(WallTime slot) {
  const Interval time{slot, slot + kSlot};
  const KeyPast* site = find({});
  if (site == nullptr || !rate_in(site->series, time)) return;
  for (auto& [key, entry] : keys_) {
    if (!rule_of(Signal::rising_rate).watches(key.dimension)) continue;
    if (entry.habits.rates.empty() && entry.series.requests() < kTuning.baseline_requests) continue;
    const Series& series = catch_up(entry).series;
    if (const auto rate = rate_in(series, time)) learn_rate(entry.habits, slot, *rate);
  }
}

void Past::forget_idle_keys() {
  absl::erase_if(keys_, [&](Item& item) {
    auto& [key, entry] = item;
    const double idle = options_.steps_in(now_ - entry.series.last_seen());
    const bool is_gone = idle > std::min(kIdleStepsPerRequest * entry.series.requests(), kIdleStepsMax) &&
                         key.dimension != Dimension::all &&
                         !std::ranges::any_of(entry.series.cuts(), &Series::Cut::is_open);
    const bool has_habits = age(entry.habits, now_);
    if (is_gone) entry.series = {};
    charge(item);
    if (is_gone && !has_habits) lease_.shrink(entry.bytes);
    return is_gone && !has_habits;
  });
}

// Frees a quarter of the room, so that the next steps have space to grow in.
void Past::forget_thinnest_keys() {
  std::vector<std::pair<double, decltype(keys_)::iterator>> by_rate;
  for (auto item = keys_.begin(); item != keys_.end(); ++item) {
    const Series& series = item->second.series;
    // The added steps rank a name that has come once below one that keeps coming.
    const double rate = series.requests() / (options_.steps_in(now_ - series.first_seen()) + kStepsInHour);
    if (item->first.dimension != Dimension::all) by_rate.emplace_back(rate, item);
  }
  std::ranges::sort(by_rate, {}, [](const auto& ranked) { return ranked.first; });
  for (const auto& [rate, item] : by_rate) {
    if (lease_.size() <= bytes_max_ / 4 * 3) break;
    lease_.shrink(item->second.bytes);
    keys_.erase(item);
    ++keys_skipped_;
  }
}

KeyPast* Past::find(const Key& key) {
  const auto found = keys_.find(key);
  return found == keys_.end() ? nullptr : &catch_up(found->second);
}

bool Past::is_newcomer(const Series& series, WallTime time) const {
  return series.first_seen() - began_ > options_.steps(kTuning.baseline_min / 2) &&
         time - series.first_seen() < options_.steps(kTuning.newcomer_until);
}

LongMemory Past::long_memory() const {
  LongMemory memory;
  for (const auto& [key, entry] : keys_) {
    if (!entry.habits.rates.empty() || !entry.habits.precedents.empty()) memory.emplace(key, entry.habits);
  }
  return memory;
}

}  // namespace pinbad::incident
