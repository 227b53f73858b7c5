#include "incident/cause/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "incident/cause/cause_search.h"
#include "incident/cause/finding.h"
#include "incident/cause/losses.h"
#include "incident/expectation/habits.h"
#include "incident/metric.h"
#include "incident/tuning.h"

namespace pinbad::incident {
namespace {

// These bound the work of one step. What is left waits for the next.
constexpr std::size_t kComparisonsMax = 2;
constexpr std::size_t kVerdictsMax = 150;

std::vector<Cause> causes_of(std::span<Finding* const> findings) {
  std::vector<Cause> causes;
  for (const Finding* finding : findings) causes.push_back(finding->cause);
  return causes;
}

std::vector<Key> as_scope(const Key& key) {
  return key.dimension == Dimension::all || key.dimension == Dimension::timer ? std::vector<Key>() : std::vector{key};
}

bool is_urgent(const Symptom& symptom) { return symptom.large && symptom.evidence >= kTuning.evidence_to_believe; }

// A key forgets the time of an incident that has ended. Its samples are still there, and would pass for new trouble.
std::vector<Interval> forgotten_since(WallTime start, const Series& series) {
  std::vector<Interval> gaps;
  const std::span<const Period> periods = series.periods({start, WallTime::max()});
  for (std::size_t i = 1; i < periods.size(); ++i) {
    if (periods[i - 1].end < periods[i].start) gaps.push_back({periods[i - 1].end, periods[i].start});
  }
  return gaps;
}

// The strongest come first, and of changes of rate the widest. The evidence of a timer's mean is on another scale.
bool comes_before(const Symptom& a, const Symptom& b) {
  const auto rank = [](const Symptom& symptom) {
    const Signal signal = symptom.metric.signal;
    return std::tuple(symptom.large, signal != Signal::timer_time, is_rate(signal) ? symptom.due : symptom.evidence);
  };
  return rank(a) != rank(b) ? rank(a) > rank(b) : a.key < b.key;
}

}  // namespace

// One set of samples, and what has been worked out from it.
struct Diagnosis::Evidence {
  Evidence(const SampleSource& samples, const Comparison& comparison, MemoryBudget& memory)
      : table(samples, comparison, memory) {}

  SampleTable table;
  Services services{table};
  std::map<Signal, Investigation> investigations;  // With the findings that are known now taken out.
};

Diagnosis::Diagnosis(const FinderOptions& options, Past& past, const Turnover& turnover, Casebook& casebook,
                     const SampleSource& samples, MemoryBudget& memory)
    : options_(options), past_(past), turnover_(turnover), casebook_(casebook), samples_(samples), memory_(memory) {}

void Diagnosis::take(std::vector<Symptom> symptoms, bool thorough) {
  std::erase_if(symptoms, [&](const Symptom& symptom) {
    KeyPast& own = *past_.find(symptom.key);
    remember(own.habits,
             {.signal = symptom.metric.signal, .time = {symptom.start, past_.now()}, .size = size_of(symptom)});
    if (absorb_plain_echo(symptom) || (is_rate(symptom.metric.signal) && !symptom.large)) return true;
    // The rate of a key that is nearly all of the site shows in the site's own.
    const Sums& usual = symptom.usual.activity.sums;
    if (is_rate(symptom.metric.signal) && symptom.key.dimension != Dimension::all &&
        usual.requests >= kTuning.nearly_all * (usual.requests + usual.others)) {
      return true;
    }
    const Series::Doubt& doubt = own.series.doubts[std::to_underlying(kind_of(symptom.metric.signal))];
    return symptom.evidence < kTuning.doubt_growth * doubt.evidence &&
           past_.now() < doubt.time + options_.steps(kTuning.doubt_lasts) && (doubt.was_large || !symptom.large);
  });
  std::ranges::sort(symptoms, comes_before);

  // Symptoms that began together are put to the same samples.
  std::size_t verdicts = 0;
  for (std::size_t round = 0; round < kComparisonsMax && !symptoms.empty() && verdicts < kVerdictsMax; ++round) {
    if (!is_urgent(symptoms.front()) && (round > 0 || !thorough)) break;
    const Symptom& first = symptoms.front();
    Comparison comparison = comparison_for(first);
    if (!is_rate(first.metric.signal))
      comparison.left_out = forgotten_since(first.start, past_.find(first.key)->series);
    Evidence evidence(samples_, comparison, memory_);
    const Duration leeway = std::max(options_.steps(2), (comparison.end - comparison.start) / 3);
    std::erase_if(symptoms, [&](const Symptom& symptom) {
      if (absorb_plain_echo(symptom)) return true;
      const Kind kind = kind_of(symptom.metric.signal);
      const std::vector<Finding*> known = known_findings(kind, comparison);
      const bool needs_all_samples = is_rate(symptom.metric.signal) && !comparison.left_out.empty();
      if (abs(symptom.start - comparison.start) > leeway || known != known_findings(kind, comparison_for(symptom)) ||
          needs_all_samples || ++verdicts > kVerdictsMax) {
        return false;
      }
      kind == Kind::drop ? judge_fall(symptom, known, evidence) : judge(symptom, known, evidence);
      return true;
    });
  }
}

Comparison Diagnosis::comparison_for(const Symptom& symptom) const {
  return {symptom.usual.period, symptom.start, past_.now(), options_.step};
}

// Those that could show as a change in this comparison: they began after its baseline did, and did not end before it.
std::vector<Finding*> Diagnosis::known_findings(Kind kind, const Comparison& comparison) const {
  std::vector<Finding*> known = casebook_.findings();
  std::erase_if(known, [&](const Finding* finding) {
    const Symptom& witness = finding->witness;
    if (kind_of(signal_of(*finding)) != kind) return true;
    if (witness.has_ended && witness.calm_since <= comparison.start + options_.steps(kTuning.together)) return true;
    const bool keeps_growing =
        witness.gradual && !witness.has_ended && !(finding->cause.scope.empty() && finding->cause.timer.empty());
    return witness.start <= comparison.baseline.from + options_.step && !keeps_growing;
  });
  return known;
}

bool Diagnosis::is_undisturbed(const Symptom& symptom) const {
  return std::ranges::none_of(casebook_.findings(), [&](const Finding* finding) {
    const Symptom& witness = finding->witness;
    return kind_of(signal_of(*finding)) == Kind::errors && kind_of(symptom.metric.signal) != Kind::errors &&
           witness.start < symptom.usual.period.to &&
           (!witness.has_ended || witness.calm_since > symptom.usual.period.from);
  });
}

// No samples are needed for a key that lies wholly within a known cause, or that is its witness.
bool Diagnosis::absorb_plain_echo(const Symptom& symptom) {
  const Kind kind = kind_of(symptom.metric.signal);
  for (Finding* finding : known_findings(kind, comparison_for(symptom))) {
    const bool is_witness = finding->witness.key == symptom.key && !finding->witness.has_ended;
    const Cause& cause = finding->cause;
    const bool is_within =
        (cause.timer.empty() || kind != Kind::slower) && std::ranges::includes(as_scope(symptom.key), cause.scope);
    if (is_witness) return true;
    if (is_within && (kind != Kind::drop || !symptom.large || kind_of(finding->witness) == Kind::silence)) {
      absorb(*finding, symptom, past_);
      return true;
    }
  }
  return false;
}

void Diagnosis::judge_fall(const Symptom& symptom, std::span<Finding* const> known, Evidence& evidence) {
  std::vector<const Symptom*> losses;
  for (const Finding* finding : known) losses.push_back(&finding->witness);
  if (const auto behind = loss_behind(symptom, losses, evidence.table)) return absorb(*known[*behind], symptom, past_);
  if (Turnover::is_renamed(symptom, past_)) return accept(symptom);
  if (is_refused_now(symptom, evidence.table) && !past_.is_newcomer(past_.find(symptom.key)->series, symptom.start)) {
    Symptom refusal = symptom;
    refusal.refused = true;
    return open(refusal, {.scope = {symptom.key}}, evidence);
  }
  if (is_only_uncounted(symptom, evidence.table) || turnover_.explains(symptom, past_)) return accept(symptom);
  const std::optional<Symptom> narrower = narrower_loss(symptom, past_, options_);
  if (narrower) return open(*narrower, {.scope = {narrower->key}}, evidence, &symptom);
  open(symptom, {.scope = as_scope(symptom.key)}, evidence);
}

void Diagnosis::judge(const Symptom& symptom, std::span<Finding* const> known, Evidence& evidence) {
  const Signal signal = symptom.metric.signal;
  if (is_rate(signal) && (Turnover::has_only_moved(symptom, past_) || Turnover::is_renamed(symptom, past_)))
    return accept(symptom);
  if (!evidence.investigations.contains(signal)) {
    evidence.investigations.try_emplace(signal, evidence.table, evidence.services, signal, causes_of(known));
  }
  const Investigation& investigation = evidence.investigations.at(signal);
  const Verdict verdict = investigation.verify(symptom, is_undisturbed(symptom));
  if (verdict == Verdict::accounted_for) {
    if (const auto nearest = investigation.nearest_known(symptom.key)) return absorb(*known[*nearest], symptom, past_);
    // The mix of requests has changed. A job does that briefly, which must not cost a slow leak its baseline.
    const bool has_lasted = symptom.during.sums.steps >= kTuning.recent && kind_of(signal) != Kind::memory;
    if (has_lasted || is_rate(signal)) return accept(symptom);
  }
  if (verdict != Verdict::confirmed) return put_off(symptom);
  const Cause cause =
      find_cause(investigation, {&symptom.key, 1}, symptom.gradual).value_or(Cause{.scope = as_scope(symptom.key)});
  is_large(symptom, cause, investigation, evidence.table) ? open(symptom, cause, evidence) : put_off(symptom);
}

// A page's own timeline settles its size. Any other key may only have had another mix of pages, or be the one that
// seems large by chance among many that changed a little.
bool Diagnosis::is_large(const Symptom& symptom, const Cause& cause, const Investigation& investigation,
                         const SampleTable& table) const {
  const Signal signal = symptom.metric.signal;
  const bool is_slower = kind_of(signal) == Kind::slower;
  // On average, a ramp has half of its final size.
  const double threshold = threshold_of(signal, options_.thresholds) / (symptom.gradual ? 2 : 1);
  const bool is_alone = !investigation.nearest_known(symptom.key);
  // Over hours, the site's load changes every page's time a little.
  const bool may_be_load = is_slower && symptom.during.sums.steps > kStepsInHour;
  if (symptom.large) {
    const bool is_page = symptom.key.dimension == Dimension::script_name && is_alone && !may_be_load &&
                         symptom.evidence >= kTuning.evidence_to_believe;
    if (is_rate(signal) || is_page || investigation.shift(symptom.key).exceeds(threshold, kTuning.errors_to_agree))
      return true;
  }
  const Description description = describe(table, symptom, cause, is_slower ? Stalls::leave_out : Stalls::keep);
  const auto reaches = [&](const Contrast& contrast) {
    return reaches_threshold(signal, contrast.before, contrast.during, options_.thresholds);
  };
  // The description includes what known findings did, which alone can double a p95.
  const Shift shift = investigation.shift(cause);
  const bool is_clear = symptom.large && is_alone && !may_be_load
                            ? shift.exceeds(0, kTuning.errors_to_show)
                            : shift.exceeds(0, kTuning.errors_to_prove) && shift.exceeds(kTuning.most * threshold, 1);
  return is_clear && (reaches(description.requests) || reaches(description.timer));
}

void Diagnosis::open(const Symptom& symptom, const Cause& cause, Evidence& evidence, const Symptom* echo) {
  Finding finding{.witness = symptom, .is_of_service = evidence.services.exist()};
  const auto investigation = evidence.investigations.find(symptom.metric.signal);
  Description description = describe(evidence.table, symptom, cause);
  description.has_other_trouble =
      investigation != evidence.investigations.end() && investigation->second.has_known_in(cause.scope);
  explain(finding, cause, description, past_, options_);
  if (echo != nullptr) absorb(finding, *echo, past_);
  if (symptom.metric.signal != Signal::falling_rate)
    finding.explain_again = past_.now() + options_.steps(kTuning.together);
  casebook_.file(std::move(finding), evidence.table, evidence.services);
  evidence.investigations.clear();
}

void Diagnosis::put_off(const Symptom& symptom) {
  past_.find(symptom.key)->series.doubts[std::to_underlying(kind_of(symptom.metric.signal))] = {
      past_.now(), symptom.evidence, symptom.large};
}

void Diagnosis::accept(const Symptom& symptom) {
  past_.find(symptom.key)
      ->series.cut(
          {kind_of(symptom.metric.signal), symptom.start, rate_of(symptom.usual.activity.sums), /*is_open=*/false});
}

void Diagnosis::explain_again() {
  const WallTime now = past_.now();
  const std::vector<Finding*> all = casebook_.findings();
  // The requests that were stuck report only when the trouble ends.
  const auto has_just_recovered = [&](const Finding& finding) {
    return finding.critical && !finding.witness.has_ended &&
           finding.witness.calm_since == now - options_.steps(kTuning.together);
  };
  const auto due = std::ranges::find_if(all, [&](const Finding* finding) {
    return finding->explain_again && *finding->explain_again <= now &&
           finding->witness.calm.sums.steps < kTuning.together;
  });
  for (Finding* finding : all) {
    const bool is_due = due != all.end() && finding == *due;
    if (!is_due && !has_just_recovered(*finding)) continue;
    const Symptom& witness = finding->witness;
    Comparison comparison = comparison_for(witness);
    if (is_due) comparison.end = std::max(witness.calm_since.value_or(now), witness.start + options_.step);
    const Evidence evidence(samples_, comparison, memory_);
    if (is_due) renew_cause(*finding, evidence);
    const bool fails = kind_of(signal_of(*finding)) == Kind::errors;
    if (finding->critical && (fails || !is_due)) {
      finding->cause.timer = find_stuck_timer(evidence.table, finding->cause);
    }
  }
}

void Diagnosis::renew_cause(Finding& finding, const Evidence& evidence) {
  const Symptom witness = finding.witness;
  const Signal signal = witness.metric.signal;
  const Duration age = past_.now() - witness.start;
  finding.explain_again.reset();
  std::vector<Finding*> known = known_findings(kind_of(signal), evidence.table.comparison());
  std::erase_if(known, [&](const Finding* other) { return other == &finding || covers(other->cause, finding.cause); });
  // New trouble in a part of the cause hides that part, and the rest would seem to be all of it.
  const auto is_new_within = [&](const Finding* other) {
    return covers(finding.cause, other->cause) &&
           other->witness.start > witness.start + options_.steps(kTuning.together);
  };
  const bool has_left_out_steps = options_.steps(witness.during.sums.steps + witness.calm.sums.steps + 0.5) < age;
  if ((has_left_out_steps && age > options_.steps(kTuning.spreads)) || std::ranges::any_of(known, is_new_within))
    return;
  if (age < options_.steps(kTuning.explained_until)) finding.explain_again = past_.now() + age / 2;

  const Investigation investigation(evidence.table, evidence.services, signal, causes_of(known));
  std::vector<Key> keys = finding.cause.scope;
  if (kind_of(signal) == Kind::slower) std::ranges::copy(finding.cause.timer, std::back_inserter(keys));
  const std::optional<Cause> cause = find_cause(investigation, keys, witness.gradual);
  if (!cause || !investigation.shift(*cause).exceeds(0, kTuning.errors_to_agree)) return;
  // With other findings taken out, what is left may lead somewhere else altogether.
  const bool is_nested = std::ranges::includes(cause->scope, finding.cause.scope) ||
                         std::ranges::includes(finding.cause.scope, cause->scope);
  if (!known.empty() && !is_nested) return;
  Description description = describe(evidence.table, witness, *cause);
  description.has_other_trouble = investigation.has_known_in(cause->scope);
  explain(finding, *cause, description, past_, options_);
}

}  // namespace pinbad::incident
