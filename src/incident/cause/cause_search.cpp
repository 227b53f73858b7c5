#include "incident/cause/cause_search.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "incident/cause/means.h"
#include "incident/cause/takeover.h"
#include "incident/metric.h"
#include "incident/tuning.h"

namespace pinbad::incident {
namespace {

using Request = SampleTable::Request;
using Timer = SampleTable::Timer;

// The tag with the largest rise. A timer around the culprit rises as much, but less steeply.
std::optional<Term> culprit(std::size_t term_count, auto rise, auto steepness) {
  double largest = 0;
  for (Term tag = 0; tag < term_count; ++tag) largest = std::max(largest, rise(tag));
  std::optional<Term> best;
  for (Term tag = 0; tag < term_count; ++tag) {
    if (rise(tag) > kTuning.most * largest && (!best || steepness(tag) > steepness(*best))) best = tag;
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

// For each tag, the mean time that its timers take in the requests that pass the test.
std::vector<Means> seconds_by_tag(const SampleTable& table, auto has_request, auto has_timer) {
  Means whole;
  std::vector<Means> by_tag(table.term_count());
  for (const Request& request : table.requests()) {
    if (!has_request(request)) continue;
    whole.add(request, 0);
    for (const Timer& timer : table.timers(request)) {
      if (!has_timer(request, timer)) continue;
      for (const Term tag : table.tags(timer.tag_set)) by_tag[tag].add(request, timer.seconds, 0);
    }
  }
  for (Means& means : by_tag) {
    means.before.base = whole.before.base;
    means.during.base = whole.during.base;
  }
  return by_tag;
}

// Whether timers with these tags had nearly all of their requests' time before the change, or were not there.
bool is_around_requests(const SampleTable& table, const Terms& tags) {
  Means share;
  for (const Request& request : table.requests()) {
    const Timer timer = table.sum_of_timers(request, tags);
    if (timer.hits > 0) share.add(request, timer.seconds, request.seconds);
  }
  return share.before.amount >= kTuning.nearly_all * share.before.base;
}

// Some requests, and perhaps some of their timers.
struct Selection {
  Terms scope;
  Terms timer;
};

class CauseSearch {
 public:
  explicit CauseSearch(const Investigation& samples) : samples_(samples) {}

  [[nodiscard]] std::optional<Cause> run(std::span<const Key> keys, bool gradual) const;

 private:
  [[nodiscard]] Selection locate(const Terms& start, std::optional<Term> excluded) const;
  [[nodiscard]] std::optional<Term> deepest_server() const;
  [[nodiscard]] std::optional<Term> slow_callee(const Selection& selection) const;
  [[nodiscard]] Selection blame_callee() const;
  [[nodiscard]] std::optional<Selection> blame_timer(const Terms& scope, std::optional<Term> excluded) const;
  [[nodiscard]] std::optional<Selection> locate_timer(const Terms& start, std::optional<Term> excluded) const;
  [[nodiscard]] bool accounts_for_change(const Selection& selection) const;
  [[nodiscard]] TimerChange timer_change(const Selection& selection) const;
  [[nodiscard]] Terms best_name(Terms scope, const Terms& shared) const;

  const Investigation& samples_;
  const SampleTable& table_ = samples_.table();
  const Services& services_ = samples_.services();
  const Signal signal_ = samples_.signal();
  const Population& requests_ = samples_.requests();
  const Population& timers_ = samples_.timers();
};

std::optional<Cause> CauseSearch::run(std::span<const Key> keys, bool gradual) const {
  const std::optional<Terms> start = table_.find(keys);
  if (!start) return std::nullopt;
  // All that changed has the new release, which therefore says when, and not where.
  Terms start_scope = *start;
  std::erase_if(start_scope, [&](Term term) { return table_.is_of_timer(term); });
  const std::optional<Term> release = find_takeover(table_, start_scope, gradual);

  Selection found = locate(*start, release);
  for (std::set<Term> visited; const std::optional<Term> callee = slow_callee(found);) {
    if (!visited.insert(*callee).second) break;
    found = locate({*callee}, release);
  }
  if (kind_of(signal_) == Kind::slower && found.scope.empty() && found.timer.empty()) found = blame_callee();
  Cause cause{.scope = table_.keys(found.scope), .timer = table_.keys(found.timer)};
  if (!found.timer.empty()) cause.timer_change = timer_change(found);
  if (const auto takeover = find_takeover(table_, found.scope, gradual)) cause.coincides_with = table_.key(*takeover);
  return cause;
}

Selection CauseSearch::locate(const Terms& start, std::optional<Term> excluded) const {
  const auto is_of_timer = [&](Term term) { return table_.is_of_timer(term); };
  Terms scope = start;
  if (std::ranges::any_of(start, is_of_timer)) {
    if (const auto blamed = locate_timer(start, excluded)) {
      // It may only be around the culprit, as a proxy's timer is around all of the application's.
      const std::optional<Selection> inner = blame_timer(blamed->scope, excluded);
      const auto size = [&](const Selection& each) { return timers_.shift(joined(each.scope, each.timer)).size; };
      return inner && size(*inner) > size(*blamed) + kTuning.log_drift ? *inner : *blamed;
    }
    scope = timers_.locate(start, excluded);
    std::erase_if(scope, is_of_timer);
  }
  const Terms first = std::exchange(scope, requests_.locate(scope, excluded));
  if (const auto server = scope.empty() ? deepest_server() : std::nullopt)
    scope = first.empty() ? Terms{*server} : first;
  if (auto blamed = kind_of(signal_) == Kind::slower ? blame_timer(scope, excluded) : std::nullopt) return *blamed;
  return {best_name(scope, requests_.shared_terms(scope))};
}

// Where some services have changed and others have not, the site as a whole is no cause.
std::optional<Term> CauseSearch::deepest_server() const {
  if (!services_.are_apart() || !rule_of(kind_of(signal_)).hurts) return std::nullopt;
  std::map<Term, std::pair<Means, Distribution>> by_server;
  for (const Request& request : table_.requests()) {
    if (!samples_.counts(request)) continue;
    auto& [trouble, time] = by_server[table_.server(request)];
    trouble.add(request, kind_of(signal_) == Kind::slower ? samples_.own_seconds(request)
                                                          : request.failed || request.is_refused());
    if (!request.during) time.add(Distribution::band_of(request.seconds), request.weight);
  }
  const std::vector<Shift> shifts = requests_.shift_by_term({});
  std::vector<Term> servers;
  std::vector<Suspect> suspects;
  double least = HUGE_VAL;
  for (const auto& [server, means] : by_server) {
    const auto& [trouble, time] = means;
    if (trouble.before.base == 0 || trouble.during.base == 0) continue;
    const double size = kind_of(signal_) == Kind::slower ? std::log(trouble.ratio()) : trouble.rise();
    least = std::min(least, size);
    if (!shifts[server].exceeds(0, kTuning.errors_to_agree)) continue;
    servers.push_back(server);
    suspects.push_back({size, time.percentile(50)});
  }
  if (suspects.empty()) return std::nullopt;
  const std::size_t index = deepest(kind_of(signal_), suspects);
  return least < suspects[index].size / 2 ? std::optional(servers[index]) : std::nullopt;
}

// The server that the blamed timers call, if its own requests have taken the time that those lost. If they have not,
// the time was lost on the way.
std::optional<Term> CauseSearch::slow_callee(const Selection& selection) const {
  const std::optional<Term> callee = services_.callee(selection.timer);
  if (!callee) return std::nullopt;
  Means calls;
  Means answers;
  for (const Request& request : table_.requests()) {
    if (!samples_.counts(request)) continue;
    if (table_.server(request) == *callee) answers.add(request, request.seconds);
    const Timer blamed = table_.sum_of_timers(request, selection.timer);
    if (has_all(table_.terms(request), selection.scope)) calls.add(request, blamed.seconds, blamed.hits);
  }
  return calls.excess() > 0 && answers.excess() > kTuning.lasting_share * calls.excess() ? callee : std::nullopt;
}

// Where all requests wait for one service, every timer is slower and none stands out. This gives that service, with
// the timer that accounts for its change if there is one; or else the whole site.
Selection CauseSearch::blame_callee() const {
  for (Term call = 0; call < table_.term_count(); ++call) {
    const std::optional<Term> callee = slow_callee({{}, {call}});
    if (!callee || !accounts_for_change({{}, {call}})) continue;
    const std::vector<Means> by_tag = seconds_by_tag(
        table_, [&](const Request& request) { return samples_.counts(request) && table_.server(request) == *callee; },
        [&](const Request& request, const Timer& timer) { return !samples_.is_known(request, timer); });
    const auto tag = culprit(
        by_tag.size(), [&](Term each) { return by_tag[each].rise(); }, [&](Term each) { return by_tag[each].ratio(); });
    Selection own{{*callee}, tag ? shared_tags(table_, {*callee}, {*tag}) : Terms()};
    if (tag && !accounts_for_change(own)) own.timer.clear();
    if (!slow_callee(own)) return own;
  }
  return {};
}

// Splits the rise of the scope's mean time among the timers' tags, and follows the one that has most of it.
std::optional<Selection> CauseSearch::blame_timer(const Terms& scope, std::optional<Term> excluded) const {
  const auto is_in_scope = [&](const Request& request) {
    return samples_.counts(request) && has_all(table_.terms(request), scope);
  };
  Means whole;
  for (const Request& request : table_.requests()) {
    if (is_in_scope(request)) whole.add(request, samples_.own_seconds(request));
  }
  if (whole.before.base == 0 || whole.during.base == 0) return std::nullopt;
  const std::vector<Means> by_tag =
      seconds_by_tag(table_, is_in_scope,
                     [&](const Request& request, const Timer& timer) { return !samples_.is_known(request, timer); });

  // A few very slow calls can raise any mean, so a tag's rise is worked out from how much its typical call changed.
  const std::vector<Shift> shifts = timers_.shift_by_term(scope);
  const double least_size = std::max(kTuning.log_drift, requests_.shift(scope).size / 3);
  const auto typical_rise = [&](Term tag) {
    const bool changed = shifts[tag].exceeds(0, kTuning.errors_to_show) && shifts[tag].size > least_size;
    return changed ? -by_tag[tag].during.value() * std::expm1(-shifts[tag].size) : 0;
  };
  if (const auto tag = culprit(by_tag.size(), typical_rise, [&](Term tag) { return shifts[tag].size; })) {
    if (auto blamed = locate_timer(joined(scope, {*tag}), excluded)) return blamed;
  }

  // Each call is as it was, or there were none before; but more requests make one.
  const auto rise = [&](Term tag) { return by_tag[tag].ratio() > 2 ? by_tag[tag].rise() : 0; };
  const auto tag = culprit(by_tag.size(), rise, [&](Term tag) { return by_tag[tag].ratio(); });
  if (!tag || rise(*tag) < kTuning.most * whole.rise()) return std::nullopt;
  const Selection selection{scope, shared_tags(table_, scope, {*tag})};
  return accounts_for_change(selection) ? std::optional(selection) : std::nullopt;
}

std::optional<Selection> CauseSearch::locate_timer(const Terms& start, std::optional<Term> excluded) const {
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
bool CauseSearch::accounts_for_change(const Selection& selection) const {
  std::vector<Population::Member> wholes;
  std::vector<Population::Member> rests;
  for (const Request& request : table_.requests()) {
    if (!samples_.counts(request) || !has_all(table_.terms(request), selection.scope)) continue;
    const Timer blamed = table_.sum_of_timers(request, selection.timer);
    if (blamed.hits == 0 && request.during) continue;
    const double seconds = samples_.own_seconds(request);
    wholes.push_back({.request = &request, .value = log_time(seconds)});
    rests.push_back({.request = &request, .value = log_time(seconds - blamed.seconds)});
  }
  const Shift rest = Population::of_values(table_, rests, 0).shift({});
  const Shift whole = Population::of_values(table_, wholes, 0).shift({});
  const Shift timer = timers_.shift(joined(selection.scope, selection.timer));
  return !rest.exceeds(0, kTuning.errors_to_show) || rest.size < std::max(whole.size / 2, timer.size / 4);
}

TimerChange CauseSearch::timer_change(const Selection& selection) const {
  Means calls_per_request;
  Means seconds_per_call;
  for (const Request& request : table_.requests()) {
    if (!has_all(table_.terms(request), selection.scope)) continue;
    const Timer blamed = table_.sum_of_timers(request, selection.timer);
    calls_per_request.add(request, blamed.hits);
    seconds_per_call.add(request, blamed.seconds, blamed.hits);
  }
  const bool are_more =
      calls_per_request.ratio() >= std::max(seconds_per_call.ratio(), std::exp(2 * kTuning.log_drift));
  return are_more || seconds_per_call.before.base == 0 ? TimerChange::more_calls : TimerChange::slower_calls;
}

// A script, host or server that all of the change has is a better name for it than a wider scope, or than a worse
// name for the same requests.
Terms CauseSearch::best_name(Terms scope, const Terms& shared) const {
  if (scope.size() > 1) return scope;
  for (const Term term : shared) {
    const Dimension dimension = table_.key(term).dimension;
    if (dimension >= Dimension::tag) continue;
    const double share = requests_.shift({term}).weight / requests_.shift(scope).weight;
    if (share < kTuning.nearly_all || (share <= 1 && !scope.empty() && dimension < table_.key(scope.front()).dimension))
      scope = {term};
  }
  return scope;
}

}  // namespace

std::optional<Cause> find_cause(const Investigation& investigation, std::span<const Key> keys, bool gradual) {
  return CauseSearch(investigation).run(keys, gradual);
}

std::vector<Key> find_stuck_timer(const SampleTable& table, const Cause& cause) {
  const std::optional<Terms> scope = table.find(cause.scope);
  const std::optional<Terms> around = table.find(cause.timer);
  if (!scope || !around || !(around->empty() || is_around_requests(table, *around))) return cause.timer;
  const auto is_in_scope = [&](const Request& request) {
    return request.timer_count > 0 && has_all(table.terms(request), *scope);
  };
  const auto is_inside = [&](const Request&, const Timer& timer) {
    return std::ranges::none_of(*around, [&](Term tag) { return has(table.tags(timer.tag_set), tag); });
  };
  const std::vector<Means> by_tag = seconds_by_tag(table, is_in_scope, is_inside);
  const auto rise = [&](Term tag) { return by_tag[tag].ratio() >= kTuning.stuck_ratio ? by_tag[tag].rise() : 0; };
  const std::optional<Term> tag = culprit(by_tag.size(), rise, [&](Term each) { return by_tag[each].ratio(); });
  if (!tag) return cause.timer;
  Means whole;
  double stuck = 0;
  for (const Request& request : table.requests()) {
    if (!is_in_scope(request)) continue;
    whole.add(request, request.seconds);
    const double seconds = table.sum_of_timers(request, {&*tag, 1}).seconds;
    if (request.during && seconds >= std::max(kTuning.stuck_seconds, kTuning.most * request.seconds)) ++stuck;
  }
  // Behind a proxy, most of the time is spent in the queue for the workers that are stuck.
  const bool has_the_time = !around->empty() || rise(*tag) >= kTuning.most * whole.rise();
  return 2 * stuck >= kTuning.affected_min && has_the_time ? table.keys(shared_tags(table, *scope, {*tag}))
                                                           : cause.timer;
}

}  // namespace pinbad::incident
