#include "incident/cause/investigation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "incident/cause/means.h"
#include "incident/metric.h"
#include "incident/tuning.h"

namespace pinbad::incident {
namespace {

using Request = SampleTable::Request;
using Timer = SampleTable::Timer;

}  // namespace

Investigation::Investigation(const SampleTable& table, const Services& services, Signal signal,
                             std::span<const Cause> known)
    : table_(table),
      services_(services),
      signal_(signal),
      known_(selections_of(known)),
      stall_(stall_beside_known()),
      requests_(request_population()),
      timers_(timer_population()) {}

// A slow service also accounts for the calls that wait for it.
std::vector<Investigation::Selection> Investigation::selections_of(std::span<const Cause> known) const {
  const bool is_slower = kind_of(signal_) == Kind::slower;
  std::vector<Selection> selections;
  for (std::size_t index = 0; index < known.size(); ++index) {
    const auto scope = table_.find(known[index].scope);
    const auto timer = is_slower ? table_.find(known[index].timer) : Terms();
    if (!scope || !timer) continue;
    selections.push_back({*scope, *timer, index});
    if (const auto server = is_slower ? services_.culprit(*scope, *timer) : std::nullopt) {
      for (const Term tag : services_.calls_that_wait_for(*server)) selections.push_back({{}, {tag}, index});
    }
  }
  return selections;
}

bool Investigation::is_known(const Request& request) const {
  return std::ranges::any_of(known_, [&](const Selection& known) {
    return known.timer.empty() && has_all(table_.terms(request), known.scope);
  });
}

bool Investigation::is_known(const Request& request, const Timer& timer) const {
  return std::ranges::any_of(known_, [&](const Selection& known) {
    return has_all(table_.tags(timer.tag_set), known.timer) && has_all(table_.terms(request), known.scope);
  });
}

// The timelines cannot tell a stall from new trouble in a key that a known cause has slowed, so the samples must.
std::set<std::int64_t> Investigation::stall_beside_known() const {
  std::vector<std::pair<const Request*, double>> times;
  for (const Request& request : table_.requests()) {
    if (kind_of(signal_) == Kind::slower && !known_.empty() && !is_known(request))
      times.emplace_back(&request, own_seconds(request));
  }
  return table_.slowest_steps(times, 2);
}

// An error page is quick and small, and so is no baseline for time or memory.
bool Investigation::counts(const Request& request) const {
  const Kind kind = kind_of(signal_);
  if (kind == Kind::slower && (!request.has_time || (request.failed && !request.during))) return false;
  if (request.during && stall_.contains(table_.step_of(request))) return false;
  return (kind != Kind::memory || !request.failed) && !is_known(request);
}

// The request's time without the timers that known causes blame.
double Investigation::own_seconds(const Request& request) const {
  double seconds = request.seconds;
  for (const Timer& timer : table_.timers(request)) seconds -= is_known(request, timer) ? timer.seconds : 0;
  return seconds;
}

Population Investigation::request_population() const {
  std::vector<Population::Member> members;
  for (const Request& request : table_.requests()) {
    if (!counts(request)) continue;
    Population::Member& member = members.emplace_back(&request);
    member.is_apart = kind_of(signal_) != Kind::errors && request.is_turned_away();
    if (kind_of(signal_) == Kind::slower) member.value = log_time(own_seconds(request));
    if (signal_ == Signal::error_share) member.value = request.failed ? 1 : 0;
    if (signal_ == Signal::refused_share) member.value = request.is_refused() ? 1 : 0;
    if (signal_ == Signal::memory_peak) member.value = std::log1p(request.memory_peak);
    if (signal_ == Signal::memory_footprint) member.value = std::log1p(request.memory_footprint);
  }
  if (is_rate(signal_)) return Population::of_rates(table_, std::move(members));
  return Population::of_values(
      table_, members, kind_of(signal_) == Kind::errors ? kTuning.share_drift : kTuning.log_drift,
      signal_ == Signal::error_share ? Population::NewPages::compare_with_all : Population::NewPages::leave_out);
}

Population Investigation::timer_population() const {
  std::vector<Population::Member> members;
  for (const Request& request : table_.requests()) {
    if (kind_of(signal_) != Kind::slower || !counts(request)) continue;
    // A timer around a known one has no more time of its own than the request has.
    const double own = own_seconds(request);
    const double most = own < request.seconds ? own : HUGE_VAL;
    for (const Timer& timer : table_.timers(request)) {
      if (!is_known(request, timer))
        members.push_back({&request, timer.tag_set, log_time(std::min<double>(timer.seconds, most))});
    }
  }
  return Population::of_values(table_, members, kTuning.log_drift);
}

// How much of the part lies within known causes, during the change.
double Investigation::known_share(const Terms& part) const {
  Terms scope;
  Terms tags;
  for (const Term term : part) (table_.is_of_timer(term) ? tags : scope).push_back(term);
  Ratio share;
  for (const Request& request : table_.requests()) {
    if (!request.during || !has_all(table_.terms(request), scope)) continue;
    const auto add = [&](bool known) { share = share + Ratio{known ? request.weight : 0, request.weight}; };
    if (tags.empty()) add(is_known(request));
    for (const Timer& timer : table_.timers(request)) {
      if (!tags.empty() && has_all(table_.tags(timer.tag_set), tags)) add(is_known(request, timer));
    }
  }
  return share.value();
}

// Errors and redirects are quick and small, so a page that works again only seems slower or hungrier.
bool Investigation::answers_came_back(const Terms& part) const {
  if (kind_of(signal_) != Kind::slower && kind_of(signal_) != Kind::memory) return false;
  Means answered;
  for (const Request& request : table_.requests()) {
    if (has_all(table_.terms(request), part)) answered.add(request, request.failed || request.is_turned_away() ? 0 : 1);
  }
  return answered.before.base > 0 && answered.rise() > kTuning.lasting_share;
}

std::optional<std::size_t> Investigation::nearest_known(const Key& key) const {
  const std::optional<Terms> part = table_.find({&key, 1});
  std::pair<double, std::optional<std::size_t>> best;
  for (const Selection& known : known_) {
    // A key with no samples can only be within what has no bounds.
    double weight = !part && known.scope.empty() ? 1 : 0;
    for (const Request& request : part ? table_.requests() : std::span<const Request>()) {
      const auto has_timer = [&](const Terms& tags) { return table_.sum_of_timers(request, tags).hits > 0; };
      if (request.during && has_all(table_.terms(request), known.scope) &&
          (known.timer.empty() || has_timer(known.timer)) &&
          (key.dimension == Dimension::timer ? has_timer(*part) : has_all(table_.terms(request), *part))) {
        weight += request.weight;
      }
    }
    if (weight > best.first) best = {weight, known.cause};
  }
  return best.second;
}

Shift Investigation::shift(const Key& key) const {
  const std::optional<Terms> part = table_.find({&key, 1});
  if (!part) return {.error = HUGE_VAL};
  return (key.dimension == Dimension::timer ? timers_ : requests_).shift(*part);
}

Shift Investigation::shift(const Cause& cause) const {
  const std::optional<Terms> scope = table_.find(cause.scope);
  const std::optional<Terms> timer = table_.find(cause.timer);
  if (!scope || !timer) return {.error = HUGE_VAL};
  return (timer->empty() ? requests_ : timers_).shift(joined(*scope, *timer));
}

Verdict Investigation::verify(const Symptom& symptom, bool is_undisturbed) const {
  const Dimension dimension = symptom.key.dimension;
  const std::optional<Terms> part = table_.find({&symptom.key, 1});
  if (part && !known_.empty() && known_share(*part) > kTuning.nearly_all) return Verdict::accounted_for;
  if (part && answers_came_back(*part)) return Verdict::accounted_for;
  const Shift own = shift(symptom.key);

  // The less the timeline's word is worth, the more is asked of the samples. A page's is worth most, as no change of
  // the mix can move it. A timer's hits are far from independent.
  const bool believed = symptom.evidence >= kTuning.evidence_to_believe;
  const bool is_alone = !nearest_known(symptom.key);
  if (believed && is_alone && is_undisturbed && dimension == Dimension::script_name) return Verdict::confirmed;
  const double errors = !believed || symptom.metric.signal == Signal::timer_time ? kTuning.errors_to_prove
                        : is_alone && dimension != Dimension::timer              ? kTuning.errors_to_agree
                                                                                 : kTuning.errors_to_narrow;
  // The samples' size is of the typical request, as this is.
  const Sums& before = symptom.usual.activity.sums;
  const Sums& during = symptom.during.sums;
  const double claimed = signal_ == Signal::slow_share ? during.log_time / during.timed - before.log_time / before.timed
                                                       : size_of(symptom);
  const double size = std::min(claimed, 1.0);
  // Where another mix of pages makes much of a change, as when a job runs, the timeline cannot tell that the rest is
  // more than chance or a stall. The samples must.
  const bool is_mixed = part && is_alone && dimension != Dimension::script_name && kind_of(signal_) == Kind::slower &&
                        claimed - own.size > std::max(2 * kTuning.log_drift, claimed / 4);
  const bool is_real = !is_mixed || (dimension == Dimension::timer ? timers_ : requests_)
                                        .lasting_shift(*part, static_cast<int>(rule_of(signal_).stall))
                                        .exceeds(0, kTuning.errors_to_narrow);
  if (is_real && own.exceeds(0, errors) && own.size > kTuning.lasting_share * size) return Verdict::confirmed;
  return own.size + kTuning.errors_to_agree * own.error < size / 2 ? Verdict::accounted_for : Verdict::doubtful;
}

}  // namespace pinbad::incident
