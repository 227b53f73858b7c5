#include "incident/explain/investigation.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "incident/detect/symptoms.h"
#include "incident/explain/takeover.h"
#include "incident/metric.h"

namespace pinbad::incident {
namespace {

using Request = SampleTable::Request;
using Timer = SampleTable::Timer;

// Logarithms tame heavy tails, and make a doubling the same size on every page.
double log_time(double seconds) { return std::log(std::max(seconds, 20e-6)); }

Terms joined(Terms a, const Terms& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Weighted sums from before a change and during it.
struct Means {
  Ratio before;
  Ratio during;

  void add(const Request& request, double amount, double base = 1) {
    Ratio& side = request.during ? during : before;
    side = side + Ratio{amount * request.weight, base * request.weight};
  }
  [[nodiscard]] double rise() const { return during.value() - before.value(); }
  [[nodiscard]] double ratio() const { return before.value() > 0 ? during.value() / before.value() : HUGE_VAL; }
};

// The tag with the largest rise. A timer around the culprit rises as much, but less steeply.
std::optional<Term> culprit(std::size_t term_count, auto rise, auto steepness) {
  double largest = 0;
  for (Term tag = 0; tag < term_count; ++tag) largest = std::max(largest, rise(tag));
  std::optional<Term> best;
  for (Term tag = 0; tag < term_count; ++tag) {
    if (rise(tag) > 0.7 * largest && (!best || steepness(tag) > steepness(*best))) best = tag;
  }
  return best;
}

// The tags that all the scope's timers with `tags` have during the change.
Terms shared_tags(const SampleTable& table, const Terms& scope, const Terms& tags) {
  std::optional<Terms> shared;
  for (const Request& request : table.requests()) {
    if (!request.during || !has_all(table.terms(request), scope)) continue;
    for (const Timer& timer : table.timers(request)) {
      const std::span<const Term> own = table.tags(timer.tag_set);
      if (!has_all(own, tags)) continue;
      if (!shared) shared.emplace(own.begin(), own.end());
      std::erase_if(*shared, [&](Term tag) { return !has(own, tag); });
    }
  }
  return shared.value_or(tags);
}

}  // namespace

Investigation::Investigation(const SampleTable& table, Signal signal, std::span<const Incident* const> known)
    : table_(table),
      signal_(signal),
      known_([&] {
        std::vector<Selection> selections;
        for (const Incident* incident : known) {
          const auto scope = table.find(incident->cause.scope);
          const auto timer = table.find(incident->cause.timer);
          if (scope && timer) selections.push_back({*scope, *timer});
        }
        return selections;
      }()),
      requests_(request_population()),
      timers_(timer_population()) {}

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

// The request's time without the timers that known incidents blame.
double Investigation::own_seconds(const Request& request) const {
  double seconds = request.seconds;
  for (const Timer& timer : table_.timers(request)) seconds -= is_known(request, timer) ? timer.seconds : 0;
  return seconds;
}

Population Investigation::request_population() const {
  std::vector<Population::Member> members;
  for (const Request& request : table_.requests()) {
    if (is_known(request)) continue;
    Population::Member& member = members.emplace_back(&request);
    if (kind_of(signal_) == Kind::slower) member.value = log_time(own_seconds(request));
    if (signal_ == Signal::error_share) member.value = request.failed ? 1 : 0;
    if (signal_ == Signal::memory_peak) member.value = std::log1p(request.memory_peak);
    if (signal_ == Signal::memory_footprint) member.value = std::log1p(request.memory_footprint);
  }
  if (is_of_rate(kind_of(signal_))) return Population::of_rates(table_, std::move(members));
  constexpr double kShareDrift = 0.003;
  return Population::of_values(table_, members, signal_ == Signal::error_share ? kShareDrift : Population::kLogDrift);
}

Population Investigation::timer_population() const {
  std::vector<Population::Member> members;
  if (kind_of(signal_) == Kind::slower) {
    for (const Request& request : table_.requests()) {
      for (const Timer& timer : table_.timers(request)) {
        if (!is_known(request, timer)) members.push_back({&request, timer.tag_set, log_time(timer.seconds)});
      }
    }
  }
  return Population::of_values(table_, members);
}

// How much of the part, on one side, lies within known incidents.
double Investigation::known_share(const Terms& part, bool during) const {
  Terms scope;
  Terms tags;
  for (const Term term : part) (table_.is_of_timer(term) ? tags : scope).push_back(term);
  Ratio share;
  for (const Request& request : table_.requests()) {
    if (request.during != during || !has_all(table_.terms(request), scope)) continue;
    const auto add = [&](bool known) { share = share + Ratio{known ? request.weight : 0, request.weight}; };
    if (tags.empty()) add(is_known(request));
    for (const Timer& timer : table_.timers(request)) {
      if (!tags.empty() && has_all(table_.tags(timer.tag_set), tags)) add(is_known(request, timer));
    }
  }
  return share.value();
}

Shift Investigation::shift(const Symptom& symptom) const {
  const std::optional<Terms> part = table_.find({&symptom.key, 1});
  if (!part) return {.error = HUGE_VAL};
  return (symptom.key.dimension == Dimension::timer ? timers_ : requests_).shift(*part);
}

Shift Investigation::shift(const Cause& cause) const {
  const std::optional<Terms> scope = table_.find(cause.scope);
  const std::optional<Terms> timer = table_.find(cause.timer);
  if (!scope || !timer) return {.error = HUGE_VAL};
  return (timer->empty() ? requests_ : timers_).shift(joined(*scope, *timer));
}

Verdict Investigation::verify(const Symptom& symptom) const {
  const Dimension dimension = symptom.key.dimension;
  const std::optional<Terms> part = table_.find({&symptom.key, 1});
  if (part && !known_.empty() && known_share(*part, signal_ != Signal::silence) > 0.9) return Verdict::accounted_for;
  const Shift own = shift(symptom);
  if (signal_ == Signal::silence) {
    // A key that a full timeline counts under another name has not stopped.
    if (own.weight > 0) return Verdict::accounted_for;
    return part || known_.empty() ? Verdict::confirmed : Verdict::doubtful;
  }
  if (signal_ == Signal::rate && part && dimension != Dimension::script_name) {
    // What one key has gained, the others may have lost: the traffic has only moved.
    const Shift others = requests_.shift_outside(*part);
    const double lost = std::max(others.weight, 1.0) * std::expm1(-others.size);
    const double gained = -own.weight * std::expm1(-own.size);
    if (others.size + 2 * others.error < -2 * Population::kLogDrift && lost > gained / 2) return Verdict::accounted_for;
  }

  // The less the timeline's word is worth, the more is asked of the samples. A page's is worth most, as no change of
  // the mix can move it. A timer's hits are far from independent.
  const bool believed = symptom.evidence >= kEvidenceToBelieve;
  if (believed && known_.empty() && dimension == Dimension::script_name) return Verdict::confirmed;
  const double errors = !believed || dimension == Dimension::timer ? 6 : known_.empty() ? 2 : 4;
  const double size = std::min(symptom.size, 1.0);
  if (own.exceeds(0, errors) && own.size > size / 2.5) return Verdict::confirmed;
  return own.size + 2 * own.error < size / 2 ? Verdict::accounted_for : Verdict::doubtful;
}

Cause Investigation::find_cause(const Symptom& symptom) const {
  const bool of_timer = symptom.key.dimension == Dimension::timer;
  const std::optional<Terms> start = table_.find({&symptom.key, 1});
  if (!start || signal_ == Signal::silence) {
    return {.scope =
                symptom.key.dimension == Dimension::all || of_timer ? std::vector<Key>() : std::vector{symptom.key}};
  }

  // All that changed has the new release, which therefore says when, and not where.
  const std::optional<Term> release = find_takeover(table_, of_timer ? Terms() : *start, symptom.gradual);
  Terms scope = (of_timer ? timers_ : requests_).locate(*start, release);
  std::optional<Selection> blamed = of_timer ? locate_timer(scope, release) : std::nullopt;
  if (of_timer && !blamed) {
    std::erase_if(scope, [&](Term term) { return table_.is_of_timer(term); });
    scope = requests_.locate(scope, release);
  }
  if (!blamed && kind_of(signal_) == Kind::slower) blamed = blame_timer(scope, release);
  scope = blamed ? blamed->scope : best_name(scope, requests_.shared_terms(scope));

  Cause cause{.scope = table_.keys(scope)};
  if (blamed) {
    cause.timer = table_.keys(blamed->timer);
    cause.timer_change = timer_change(*blamed);
  }
  if (const auto takeover = find_takeover(table_, scope, symptom.gradual)) cause.coincides_with = table_.key(*takeover);
  return cause;
}

// Splits the rise of the scope's mean time among the timers' tags, and follows the one that has most of it.
std::optional<Investigation::Selection> Investigation::blame_timer(const Terms& scope,
                                                                   std::optional<Term> excluded) const {
  Means whole;
  std::vector<Means> by_tag(table_.term_count());
  for (const Request& request : table_.requests()) {
    if (is_known(request) || !has_all(table_.terms(request), scope)) continue;
    whole.add(request, own_seconds(request));
    for (const Timer& timer : table_.timers(request)) {
      if (is_known(request, timer)) continue;
      for (const Term tag : table_.tags(timer.tag_set)) by_tag[tag].add(request, timer.seconds, 0);
    }
  }
  if (whole.before.base == 0 || whole.during.base == 0) return std::nullopt;
  for (Means& means : by_tag) {
    means.before.base = whole.before.base;
    means.during.base = whole.during.base;
  }

  // A few very slow calls can raise any mean, so a tag's rise is worked out from how much its typical call changed.
  const std::vector<Shift> shifts = timers_.shift_by_term(scope);
  const double least_size = std::max(Population::kLogDrift, requests_.shift(scope).size / 3);
  const auto typical_rise = [&](Term tag) {
    const bool changed = shifts[tag].exceeds(0, 3.5) && shifts[tag].size > least_size;
    return changed ? -by_tag[tag].during.value() * std::expm1(-shifts[tag].size) : 0;
  };
  if (const auto tag = culprit(by_tag.size(), typical_rise, [&](Term tag) { return shifts[tag].size; })) {
    if (auto blamed = locate_timer(joined(scope, {*tag}), excluded)) return blamed;
  }

  // Each call is as it was, or there were none before; but more requests make one.
  const auto rise = [&](Term tag) { return by_tag[tag].ratio() > 2 ? by_tag[tag].rise() : 0; };
  const auto tag = culprit(by_tag.size(), rise, [&](Term tag) { return by_tag[tag].ratio(); });
  if (!tag || rise(*tag) < 0.7 * whole.rise()) return std::nullopt;
  const Selection selection{scope, shared_tags(table_, scope, {*tag})};
  return accounts_for_change(selection) ? std::optional(selection) : std::nullopt;
}

std::optional<Investigation::Selection> Investigation::locate_timer(const Terms& start,
                                                                    std::optional<Term> excluded) const {
  const Terms part = timers_.locate(start, excluded);
  const Terms shared = timers_.shared_terms(part);
  const auto is_of_timer = [&](Term term) { return table_.is_of_timer(term); };
  Selection selection;
  std::ranges::remove_copy_if(part, std::back_inserter(selection.scope), is_of_timer);
  std::ranges::copy_if(shared, std::back_inserter(selection.timer), is_of_timer);
  selection.scope = best_name(selection.scope, shared);
  return !selection.timer.empty() && accounts_for_change(selection) ? std::optional(selection) : std::nullopt;
}

// The timers do not account for a change if the rest of their requests' time changed as well.
bool Investigation::accounts_for_change(const Selection& selection) const {
  std::vector<Population::Member> wholes;
  std::vector<Population::Member> rests;
  for (const Request& request : table_.requests()) {
    if (is_known(request) || !has_all(table_.terms(request), selection.scope)) continue;
    const Timer blamed = table_.sum_of_timers(request, selection.timer);
    if (blamed.hits == 0 && request.during) continue;
    const double seconds = own_seconds(request);
    wholes.push_back({.request = &request, .value = log_time(seconds)});
    rests.push_back({.request = &request, .value = log_time(seconds - blamed.seconds)});
  }
  const Shift rest = Population::of_values(table_, rests).shift({});
  const Shift whole = Population::of_values(table_, wholes).shift({});
  const Shift timer = timers_.shift(joined(selection.scope, selection.timer));
  return !rest.exceeds(0, 3) || rest.size < std::max(whole.size / 2, timer.size / 4);
}

TimerChange Investigation::timer_change(const Selection& selection) const {
  Means calls_per_request;
  Means seconds_per_call;
  for (const Request& request : table_.requests()) {
    if (!has_all(table_.terms(request), selection.scope)) continue;
    const Timer blamed = table_.sum_of_timers(request, selection.timer);
    calls_per_request.add(request, blamed.hits);
    seconds_per_call.add(request, blamed.seconds, blamed.hits);
  }
  return calls_per_request.ratio() >= seconds_per_call.ratio() ? TimerChange::more_calls : TimerChange::slower_calls;
}

// A script, host or server that all of the change has is a better name for it than a wider scope, or than a worse
// name for the same requests.
Terms Investigation::best_name(Terms scope, const Terms& shared) const {
  if (scope.size() > 1) return scope;
  for (const Term term : shared) {
    const Dimension dimension = table_.key(term).dimension;
    if (dimension >= Dimension::tag) continue;
    const double share = requests_.shift({term}).weight / requests_.shift(scope).weight;
    if (share < 0.9 || (share <= 1 && !scope.empty() && dimension < table_.key(scope.front()).dimension))
      scope = {term};
  }
  return scope;
}

}  // namespace pinbad::incident
