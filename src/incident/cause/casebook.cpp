#include "incident/cause/casebook.h"

#include <algorithm>
#include <map>
#include <set>

#include "incident/cause/finding.h"
#include "incident/cause/relation.h"
#include "incident/metric.h"
#include "incident/symptom/follow.h"
#include "incident/tuning.h"

namespace pinbad::incident {
namespace {

constexpr std::size_t kFindingsMax = 200;   // In a case. Further ones become echoes.
constexpr std::uint64_t kMeasureEvery = 6;  // Steps.

// A case lasts for as long as its lead does, or a part of it that is as severe. The rest are side effects.
bool holds_open(const Finding& finding, const Case& owner) {
  const Finding& lead = owner.findings.front();
  if (finding.critical || &finding == &lead) return true;
  return !lead.critical && signal_of(finding) == signal_of(lead) && finding.witness.large;
}

// A backlog slows every page for a moment, also those that had no symptom, and several would add up to a slowdown. What
// still came while the site had lost its traffic, such as health checks, is no baseline for any key either.
void forget_side_effects(const Case& over, WallTime ended, Past& past, const FinderOptions& options) {
  WallTime from = WallTime::max();
  for (const Finding& finding : over.findings) {
    const bool is_loss = signal_of(finding) == Signal::falling_rate;
    if (!finding.cause.scope.empty() || !(is_loss || finding.critical)) continue;
    from = std::min(from, is_loss ? finding.witness.start : ended - options.step);
  }
  if (from < WallTime::max()) past.forget({from, ended + options.steps(kTuning.together)});
}

// The parts of one dimension have no request in common, so their counts add up.
void count_alike(const Case& open, Incident& account) {
  const Finding& lead = open.findings.front();
  const Dimension dimension = lead.witness.key.dimension;
  std::map<std::string_view, double> impacts;
  for (const Finding& finding : open.findings) {
    if (signal_of(finding) != signal_of(lead)) continue;
    account.impact = std::max(account.impact, requests_affected(finding.witness));
    if (finding.witness.key.dimension != dimension || dimension >= Dimension::tag) continue;
    double& impact = impacts[finding.witness.key.value];
    impact = std::max(impact, requests_affected(finding.witness));
  }
  double sum = 0;
  for (const auto& [name, impact] : impacts) sum += impact;
  account.impact = std::max(account.impact, sum);
  if (lead.cause.scope == std::vector{lead.witness.key} && !impacts.empty()) account.others_alike = impacts.size() - 1;
}

Incident account_of(const Case& open, const FinderOptions& options, WallTime now) {
  const Finding& lead = open.findings.front();
  Incident account{.id = open.id,
                   .started = began(lead),
                   .kind = kind_of(lead.witness),
                   .cause = lead.cause,
                   .levels = lead.levels,
                   .example_before = lead.example_before,
                   .example_during = lead.example_during,
                   .is_recovering = true,
                   .baseline = lead.witness.usual.period};
  count_alike(open, account);
  std::set<std::pair<Kind, KeyView>> listed;
  for (const Finding& finding : open.findings) {
    for (const Effect& effect : finding.effects) {
      if (listed.emplace(effect.kind, KeyView(effect.key)).second) account.effects.push_back(effect);
    }
    if (finding.critical) account.severity = Severity::critical;
    // What made a site slow is likely what then made it fail, or used up the workers of its other pages.
    const bool is_root = rule_of(account.kind).hurts && covers(lead.cause, finding.cause) && !finding.is_of_service &&
                         began(finding) <= began(lead) + options.steps(kTuning.together) && finding.critical;
    if (account.cause.timer.empty() && (account.kind == Kind::errors || is_root)) {
      account.cause.timer = finding.cause.timer;
      account.cause.timer_change = finding.cause.timer_change;
    }
    if (finding.critical) account.started = std::min(account.started, began(finding));
    if (holds_open(finding, open)) {
      account.is_recovering &= now - finding.witness.calm_since.value_or(now) >= options.steps(kTuning.together);
    }
  }
  account.baseline.to = std::min(std::max(account.started, account.baseline.from + options.step), account.baseline.to);
  return account;
}

}  // namespace

Casebook::Casebook(const FinderOptions& options, Past& past, const Turnover& turnover, std::vector<Case> open)
    : options_(options), past_(past), turnover_(turnover), cases_(std::move(open)) {}

void Casebook::follow(const ClosedStep& step) {
  const bool is_measured = ++steps_ % kMeasureEvery == 0;
  for (Case& open : cases_) {
    for (Finding& finding : open.findings) {
      Symptom& witness = finding.witness;
      if (witness.has_ended) continue;
      incident::follow(witness, past_.find(witness.key), step, options_);
      update_figures(finding, past_, options_);
      if (is_measured) measure_effects(finding, past_, options_);
      // A new host may take some minutes to come.
      const bool is_replaced = is_measured && signal_of(finding) == Signal::falling_rate && !finding.critical &&
                               witness.key.dimension == Dimension::hostname && open.findings.size() < kMeasureEvery &&
                               turnover_.explains(witness, past_);
      if (witness.has_ended || is_replaced) end(finding, open, /*accepted=*/!witness.has_ended);
    }
  }
  std::erase_if(ended_, [&](const Finding& finding) {
    return past_.now() - finding.witness.calm_since.value_or(WallTime()) > options_.steps(kTuning.explains_after);
  });
}

void Casebook::file(Finding finding, const SampleTable& table, const Services& services) {
  std::vector<std::size_t> related;
  std::vector<std::size_t> alike;
  std::size_t alike_count = 0;
  for (std::size_t i = 0; i < cases_.size(); ++i) {
    const std::vector<Finding>& others = cases_[i].findings;
    const auto count =
        std::ranges::count_if(others, [&](const Finding& other) { return are_alike(other, finding, options_); });
    alike_count += count;
    if (count > 0) alike.push_back(i);
    // Of many keys that went silent together, the first stands for all. Else one would overlap by chance.
    const auto is_related = [&](const Finding& other) {
      const bool is_spare = &other != others.data() && signal_of(other) == Signal::falling_rate &&
                            are_alike(other, others.front(), options_) && signal_of(finding) != Signal::falling_rate;
      // A part that is over would have ended its case, but for another part that goes on.
      const bool is_over =
          other.witness.has_ended && other.witness.calm_since < began(finding) - options_.steps(kTuning.calm_min);
      return !is_spare && !is_over && are_related(other, finding, table, services, options_);
    };
    if (count >= 2 || std::ranges::any_of(others, is_related)) related.push_back(i);
  }
  if (alike_count >= 2) {
    std::vector<std::size_t> both;
    std::ranges::set_union(related, alike, std::back_inserter(both));
    related = std::move(both);
  }
  measure_effects(finding, past_, options_);
  if (related.empty()) return cases_.emplace_back().findings.push_back(std::move(finding));

  // The oldest row stays.
  Case& whole = cases_[*std::ranges::min_element(related, {}, [&](std::size_t i) { return cases_[i].id - 1; })];
  for (const std::size_t i : related) {
    if (&cases_[i] != &whole) merge(whole, cases_[i]);
  }
  if (whole.findings.size() < kFindingsMax || signal_of(finding) != signal_of(whole.findings.front())) {
    whole.findings.push_back(std::move(finding));
  } else {
    Finding& lead = whole.findings.front();
    if (KeyPast* own = past_.find(finding.witness.key))
      own->series.uncut(kind_of(signal_of(finding)), finding.witness.start);
    absorb(lead, finding.witness, past_);
    std::ranges::move(finding.echoes, std::back_inserter(lead.echoes));
  }
  std::erase_if(cases_, [](const Case& each) { return each.findings.empty(); });
}

void Casebook::merge(Case& into, Case& part) {
  for (auto& [from, to] : merges_) {
    if (to == part.id) to = into.id;
  }
  if (part.id != 0) merges_.emplace_back(part.id, into.id);
  std::ranges::move(std::exchange(part.findings, {}), std::back_inserter(into.findings));
}

std::vector<Finding*> Casebook::findings() {
  std::vector<Finding*> all;
  for (Case& open : cases_) {
    for (Finding& finding : open.findings) all.push_back(&finding);
  }
  for (Finding& finding : ended_) all.push_back(&finding);
  return all;
}

bool Casebook::close(std::uint64_t id) {
  const bool is_open = id != 0 && std::ranges::count(cases_, id, &Case::id) > 0;
  if (is_open) closed_.push_back(id);
  return is_open;
}

void Casebook::end(Finding& finding, const Case& owner, bool accepted) {
  finding.accepted = accepted;
  if (accepted || !finding.witness.calm_since) finding.witness.calm_since = past_.now();
  finding.witness.has_ended = true;
  finding.explain_again.reset();
  release(finding, owner.id != 0, past_, options_);
}

std::optional<EndReason> Casebook::reason_to_end(const Case& open) const {
  if (std::ranges::count(closed_, open.id) > 0) return EndReason::closed;
  bool has_recovered = true;
  bool is_old = true;
  for (const Finding& finding : open.findings) {
    if (!holds_open(finding, open) || finding.witness.has_ended) continue;
    has_recovered = false;
    const double age = options_.steps_in(past_.now() - finding.witness.start);
    is_old &= age >= rule_of(kind_of(signal_of(finding))).accepted_after;
  }
  if (has_recovered) return EndReason::recovered;
  const bool is_critical = open.id != 0 && std::ranges::any_of(open.findings, &Finding::critical);
  return is_old && !is_critical ? std::optional(EndReason::accepted) : std::nullopt;
}

// Each kind is judged by its largest finding, since the small ones come and go by chance.
bool Casebook::is_habit(const Case& open) const {
  std::map<Kind, const Finding*> largest;
  for (const Finding& finding : open.findings) {
    const Finding*& known = largest[kind_of(signal_of(finding))];
    if (known == nullptr || requests_affected(finding.witness) > requests_affected(known->witness)) known = &finding;
  }
  return std::ranges::all_of(largest, [&](const auto& entry) {
    const bool is_side_effect = !rule_of(entry.first).hurts && entry.first != kind_of(signal_of(open.findings.front()));
    return (is_side_effect && !entry.second->critical) || is_usual(*entry.second, past_, options_);
  });
}

void Casebook::settle(const std::function<std::uint64_t(Account)>& record) {
  std::erase_if(cases_, [&](Case& open) {
    choose_lead(open, options_);
    const std::optional<EndReason> reason = reason_to_end(open);
    const bool is_told = open.id != 0 || (!reason && !is_habit(open));
    std::optional<WallTime> ended;
    for (Finding& finding : reason ? std::span(open.findings) : std::span<Finding>()) {
      if (!finding.witness.has_ended) end(finding, open, /*accepted=*/reason != EndReason::recovered);
      if (holds_open(finding, open)) ended = std::max(ended, finding.witness.calm_since);
    }
    if (is_told) {
      Account account{account_of(open, options_, past_.now())};
      account.incident.ended = ended;
      account.incident.end_reason = reason.value_or(EndReason::recovered);
      for (const auto& [part, whole] : merges_) {
        if (whole == open.id) account.parts.push_back(part);
      }
      open.id = record(std::move(account));
    }
    if (is_told && reason == EndReason::recovered) forget_side_effects(open, *ended, past_, options_);
    if (reason) std::ranges::move(open.findings, std::back_inserter(ended_));
    return reason.has_value();
  });
  merges_.clear();
  closed_.clear();
}

std::size_t Casebook::bytes() const {
  std::size_t bytes = ended_.capacity() * sizeof(Finding);
  for (const Case& open : cases_) {
    for (const Finding& finding : open.findings) {
      bytes += sizeof finding + 2 * (finding.echoes.size() * sizeof(Echo) + finding.effects.size() * sizeof(Effect));
    }
  }
  return bytes;
}

}  // namespace pinbad::incident
