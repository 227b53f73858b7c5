#include "incident/cause/turnover.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "incident/metric.h"
#include "incident/tuning.h"

namespace pinbad::incident {
namespace {

// As /docs/{id}/edit does for /docs/intro/edit.
bool could_stand_for(std::string_view pattern, std::string_view name) {
  return pattern.contains('{') && name.starts_with(pattern.substr(0, pattern.find('{'))) &&
         name.ends_with(pattern.substr(pattern.rfind('}') + 1)) &&
         std::ranges::count(name, '/') == std::ranges::count(pattern, '/');
}

}  // namespace

void Turnover::learn(Past& past) {
  const WallTime now = past.now();
  if (now < next_census_) return;
  next_census_ = now + options_.steps(kTuning.recent);
  while (!censuses_.empty() && now - censuses_.front().time > options_.steps(kStepsInDay)) censuses_.pop_front();
  bool is_in_trouble = false;
  past.for_each(Dimension::hostname, [&](const Key&, const KeyPast& host) {
    is_in_trouble |= std::ranges::any_of(host.series.cuts(), &Series::Cut::is_open);
  });
  const Census census = count_hosts(past, now - options_.steps(kTuning.calm_min));
  if (!is_in_trouble && census.hosts > 0) censuses_.push_back(census);
}

bool Turnover::explains(const Symptom& fall, Past& past) const {
  const KeyPast* own = past.find(fall.key);
  if (own == nullptr || fall.key.dimension == Dimension::all) return false;
  if (fall.key.dimension == Dimension::script_name && past.is_newcomer(own->series, fall.start)) return true;
  return is_replaced(fall, past) || (fall.key.dimension == Dimension::hostname && is_spare(fall, past));
}

bool Turnover::is_renamed(const Symptom& change, Past& past) {
  if (change.key.dimension != Dimension::script_name) return false;
  const double length_ratio = change.during.sums.steps / change.usual.activity.sums.steps;
  double moved = 0;
  past.for_each(Dimension::script_name, [&](const Key& key, const KeyPast& other) {
    if (key == change.key ||
        !(could_stand_for(key.value, change.key.value) || could_stand_for(change.key.value, key.value)))
      return;
    double less = length_ratio * sums_of(other.series.periods(change.usual.period)).requests;
    double more = sums_of(other.series.periods({change.start, WallTime::max()})).requests;
    if (change.metric.signal == Signal::rising_rate) std::swap(less, more);
    if (more > 2 * less) moved += more - less;  // A busy page's ups and downs explain nothing.
  });
  return moved >= requests_affected(change) / 2;
}

bool Turnover::has_only_moved(const Symptom& rise, Past& past) {
  const Sums& before = rise.usual.activity.sums;
  const Sums& during = rise.during.sums;
  // Among pages, only the one that stands for refused requests takes over from others.
  const bool is_page = rise.key.dimension == Dimension::script_name &&
                       ratio_of(Signal::refused_share, during).value() < kTuning.nearly_all;
  if (is_page || rise.key.dimension == Dimension::all) return false;
  double lost = 0;
  past.for_each(rise.key.dimension, [&](const Key& key, const KeyPast& other) {
    const double due = sums_of(other.series.periods(rise.usual.period)).requests / before.steps * during.steps;
    const double missing = due - sums_of(other.series.periods({rise.start, WallTime::max()})).requests;
    if (key.name == rise.key.name && missing > due / 2 + kTuning.errors_to_agree * std::sqrt(due)) lost += missing;
  });
  return std::min(lost, -gain_of_rest(rise)) > requests_affected(rise) / 2;
}

// A host with little traffic, such as one that runs jobs, is no part of the fleet.
Turnover::Census Turnover::count_hosts(Past& past, WallTime since) const {
  std::vector<double> rates;
  past.for_each(Dimension::hostname, [&](const Key&, const KeyPast& host) {
    if (host.series.last_seen() > since)
      rates.push_back(rate_of(sums_of(host.series.periods({since, WallTime::max()}))));
  });
  Ratio load;
  for (const double rate : rates) load = load + Ratio{rate, 1};
  const auto hosts = static_cast<double>(
      std::ranges::count_if(rates, [&](double rate) { return rate >= kTuning.replacement_share * load.value(); }));
  return {past.now(), hosts, Ratio{load.amount, hosts}.value()};
}

// As many names of its size have come lately as have gone; or many small ones have come that have its traffic now.
bool Turnover::is_replaced(const Symptom& fall, Past& past) const {
  const double least = kTuning.replacement_share * rate_of(fall.usual.activity.sums);
  int balance = -1;
  double taken = 0;
  past.for_each(fall.key.dimension, [&](const Key& key, const KeyPast& other) {
    const Series& series = other.series;
    if (key == fall.key) balance += past.is_newcomer(series, fall.start) ? 1 : 0;
    if (key == fall.key || series.requests() < kTuning.affected_min) return;
    if (series.first_seen() >= fall.usual.period.to - options_.steps(kTuning.recent))
      taken += sums_of(series.periods({fall.start, WallTime::max()})).requests;
    const WallTime last = series.last_seen();
    const double rate = rate_of(sums_of(series.periods({last - options_.steps(kTuning.recent), last})));
    if (rate < least) return;
    const bool has_gone = rate * options_.steps_in(past.now() - last) >= kTuning.affected_min &&
                          fall.start - last < options_.steps(kTuning.newcomer_until);
    balance += (past.is_newcomer(series, fall.start) ? 1 : 0) - (has_gone ? 1 : 0);
  });
  const bool is_page = fall.key.dimension == Dimension::script_name;
  return balance >= 0 || (is_page && std::min(taken, gain_of_rest(fall)) >= kTuning.most * requests_affected(fall));
}

// The fleet is no smaller than before. Or it is known to grow and shrink, and the hosts that are left have hardly more
// to do than hosts have had.
bool Turnover::is_spare(const Symptom& fall, Past& past) const {
  std::vector<double> sizes;
  double highest_load = 0;
  for (const Census& census : censuses_) {
    if (census.time > fall.start) break;
    sizes.push_back(census.hosts);
    highest_load = std::max(highest_load, census.load);
  }
  // A deploy's overlap of old and new hosts is in a few of the counts.
  const std::size_t odd = sizes.size() / 10;
  const Census now =
      count_hosts(past, std::max(fall.start + options_.step, past.now() - options_.steps(kTuning.recent)));
  if (odd > 0 && now.hosts >= std::ranges::min(std::span(sizes).last(3))) return true;
  std::ranges::sort(sizes);
  return odd > 0 && sizes[odd] < sizes[sizes.size() - 1 - odd] && now.hosts > 0 &&
         now.load <= highest_load * std::exp(kTuning.log_drift);
}

}  // namespace pinbad::incident
