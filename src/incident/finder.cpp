#include "pinbad/incident/finder.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "incident/detect/series.h"
#include "incident/detect/symptoms.h"
#include "incident/detect/watch.h"
#include "incident/explain/description.h"
#include "incident/explain/investigation.h"
#include "incident/metric.h"
#include "pinbad/base/assert.h"

namespace pinbad::incident {
namespace {

constexpr std::size_t kIncidentsMax = 1000;
constexpr std::size_t kOpenMax = 100;

// These bound the work of one step. What is left waits for the next.
constexpr std::size_t kComparisonsMax = 2;
constexpr std::size_t kVerdictsMax = 100;

// In steps.
constexpr int kThoroughEvery = 4;
constexpr int kDoubtLasts = 30;  // Then samples are asked again, even if the evidence has not grown.
constexpr int kTogether = 3;     // Starts this close are one.
constexpr int kRebound = 10;     // A thin key may date the end of a flood or a silence this late.
constexpr int kSpreads = 30;     // A wider change this soon after a narrow one is the same, spreading.
constexpr int kDatedUntil = 20;
constexpr int kExplainedUntil = 45;
constexpr int kReplacedWithin = 90;  // A new host may come this long before the one that it replaces stops.
constexpr int kLongGap = 30;

// Whether all that `narrow` touches is within `wide`.
bool covers(const Cause& wide, const Cause& narrow) {
  return std::ranges::includes(narrow.scope, wide.scope) && std::ranges::includes(narrow.timer, wide.timer);
}

std::size_t bytes_of(const Incident& incident) {
  std::size_t bytes = 2 * sizeof incident + incident.example_before.size() + incident.example_during.size();
  for (const auto* keys : {&incident.cause.scope, &incident.cause.timer}) {
    for (const Key& key : *keys) bytes += sizeof key + text_bytes(key);
  }
  return bytes;
}

}  // namespace

class Finder::Impl {
 public:
  Impl(const FinderOptions& options, MemoryBudget& memory, FinderState saved)
      : state(std::move(saved)),
        options_(options),
        memory_(memory),
        series_(memory, memory.limit() / 2),
        state_lease_(memory) {}

  void learn(const ClosedStep& step) {
    if (step.time - now_ > steps(kLongGap)) {
      for (auto& [key, series] : series_) series.restart_rate_at(step.time);
    }
    series_.add(step, steps_in(step.covered));
    now_ = step.time + std::max(step.covered, options_.step);
  }

  std::vector<News> examine(const ClosedStep& step, const SampleSource& samples) {
    learn(step);
    follow_incidents(step);
    explain_again(samples);
    investigate(new_symptoms(), samples);
    forget_old_incidents();
    return std::exchange(news_, {});
  }

  FinderState state;

 private:
  [[nodiscard]] Duration steps(int count) const { return count * options_.step; }
  [[nodiscard]] double steps_in(Duration time) const { return to_seconds(time) / to_seconds(options_.step); }

  [[nodiscard]] Incident& incident_of(const Watch& watch) {
    const auto found = std::ranges::lower_bound(state.incidents, watch.id, {}, &Incident::id);
    PINBAD_ASSERT(found != state.incidents.end() && found->id == watch.id);
    return *found;
  }

  void follow_incidents(const ClosedStep& step) {
    std::erase_if(state.watches, [&](Watch& watch) {
      Incident& incident = incident_of(watch);
      // While the whole site is silent, nothing is known of what else was wrong.
      if (!step.keys.empty() || incident.kind == Kind::silence)
        follow(series_.find(watch.witness), step, options_, watch, incident);

      if (incident.ended) {
        forget_changes_from(incident);
      } else if (const bool is_silence = incident.kind == Kind::silence;
                 steps_in(now_ - incident.started) >= (is_silence ? kStepsInHour : kStepsInDay) ||
                 (is_silence && is_replaced(watch.witness, incident.started))) {
        incident.ended = now_;  // This is how things are now.
      }
      if (incident.ended) news_.push_back({News::Event::ended, incident});
      return incident.ended.has_value();
    });
  }

  // Gives each key that the incident changed its old baseline back. A flood of the whole site has changed even the keys
  // too thin to show it, which would seem silent after it.
  void forget_changes_from(const Incident& incident) {
    const bool changed_all = incident.kind == Kind::traffic && incident.cause.scope.empty();
    for (auto& [key, series] : series_) {
      const WallTime changed = changed_all ? incident.started : series.review(incident.kind).baseline_from;
      if (changed < incident.started - steps(kTogether)) continue;
      series.forget_from(std::min(changed, incident.started));
      if (steps_in(now_ - incident.started) > kStepsInHour) series.restart_rate_at(now_);
    }
  }

  // Whether a new host has taken over from one that stopped. It can replace several only if it has the traffic of all.
  [[nodiscard]] bool is_replaced(const Key& stopped, WallTime time) {
    const Series* old = series_.find(stopped);
    if (stopped.dimension != Dimension::hostname || old == nullptr) return false;
    const auto rate_of = [](const Series& series, double steps) {
      return ratio_of(Signal::rate, activity_of(latest_periods(series, steps)).sums).value();
    };
    const double rate = rate_of(*old, 30);
    for (auto& [key, series] : series_) {
      if (key.dimension != Dimension::hostname || !series.is_newcomer || series.idle_steps() > kTogether ||
          series.periods().empty() || series.periods().front().start < time - steps(kReplacedWithin)) {
        continue;
      }
      if (rate_of(series, 10) - series.rate_replaced < rate * (series.rate_replaced == 0 ? 0.1 : 0.7)) continue;
      series.rate_replaced += rate;
      return true;
    }
    return false;
  }

  // Strongest first. Leaves out those that lie wholly within a known incident, or that samples lately left in doubt.
  [[nodiscard]] std::vector<Symptom> new_symptoms() {
    std::vector<Symptom> symptoms;
    ++steps_examined_;
    for (const auto& [key, series] : series_) {
      find_symptoms(key, series, options_, (steps_examined_ + key.value.size()) % kThoroughEvery == 0, symptoms);
    }
    std::erase_if(symptoms, [&](const Symptom& symptom) {
      Series::Review& review = review_of(symptom);
      const auto has_all_of_key = [&](const Incident* known) {
        return known->kind == kind_of(symptom.metric.signal) && covers(known->cause, {.scope = {symptom.key}});
      };
      if (std::ranges::any_of(known_incidents(kind_of(symptom.metric.signal), comparison_for(symptom)),
                              has_all_of_key)) {
        review = {symptom.start};
        return true;
      }
      return symptom.evidence < 1.3 * review.evidence && now_ < review.looked_at + steps(kDoubtLasts);
    });
    std::ranges::sort(symptoms, [](const Symptom& a, const Symptom& b) {
      // The evidence of a timer's mean is on another scale, and says less.
      const auto rank = [](const Symptom& s) {
        return std::tuple(s.large, s.metric.signal != Signal::timer_time, s.evidence);
      };
      return rank(a) != rank(b) ? rank(a) > rank(b) : a.key < b.key;
    });
    return symptoms;
  }

  [[nodiscard]] Series::Review& review_of(const Symptom& symptom) {
    return series_.find(symptom.key)->review(kind_of(symptom.metric.signal));
  }

  [[nodiscard]] Comparison comparison_for(const Symptom& symptom) const {
    return {symptom.baseline_start, symptom.start, now_, options_.step};
  }

  // The incidents that could show as a change of this kind in this comparison.
  [[nodiscard]] std::vector<const Incident*> known_incidents(Kind kind, const Comparison& comparison,
                                                             std::uint64_t except = 0) const {
    std::vector<const Incident*> known;
    for (const Incident& incident : state.incidents) {
      // The end of a silence looks like a flood, and the end of a flood like a silence.
      const bool is_opposite = incident.kind != kind && is_of_rate(incident.kind) && is_of_rate(kind);
      if (incident.id == except || (incident.kind != kind && !is_opposite)) continue;
      if (incident.ended) {
        const WallTime since = is_opposite ? comparison.start - steps(kRebound) : comparison.start + steps(kTogether);
        if (*incident.ended > since) known.push_back(&incident);
        continue;
      }
      const Watch& watch = *std::ranges::find(state.watches, incident.id, &Watch::id);
      const bool is_in_baseline = watch.last_change <= comparison.baseline_start + steps(kTogether);
      const bool is_whole_site = incident.cause.scope.empty() && incident.cause.timer.empty();
      if (is_opposite && kind == Kind::silence && is_whole_site && watch.calm.sums.steps < kTogether) continue;
      if (is_opposite || !is_in_baseline || (watch.first_symptom.gradual && !is_whole_site)) known.push_back(&incident);
    }
    return known;
  }

  // Symptoms that began together are put to the same samples.
  void investigate(std::vector<Symptom> symptoms, const SampleSource& samples) {
    std::size_t verdicts = 0;
    for (std::size_t round = 0; round < kComparisonsMax && !symptoms.empty() && verdicts < kVerdictsMax; ++round) {
      const bool is_urgent = symptoms.front().large && symptoms.front().evidence >= kEvidenceToBelieve;
      if (!is_urgent && (round > 0 || steps_examined_ % kThoroughEvery != 0)) break;
      const Comparison comparison = comparison_for(symptoms.front());
      const SampleTable table(samples, comparison, memory_);
      const Duration leeway = std::max(steps(2), (now_ - comparison.start) / 3);
      std::map<Signal, Investigation> investigations;
      std::erase_if(symptoms, [&](const Symptom& symptom) {
        if (abs(symptom.start - comparison.start) > leeway || ++verdicts > kVerdictsMax) return false;
        const Signal signal = symptom.metric.signal;
        const auto known = known_incidents(kind_of(signal), comparison);
        // These samples would take for its baseline an incident that may be its cause.
        if (known_incidents(kind_of(signal), comparison_for(symptom)).size() > known.size()) return false;
        const Investigation& investigation = investigations.try_emplace(signal, table, signal, known).first->second;
        Verdict verdict = investigation.verify(symptom);
        if (verdict == Verdict::confirmed && signal == Signal::silence && is_replaced(symptom.key, symptom.start)) {
          verdict = Verdict::accounted_for;
        }
        // A job's brief effect on the mix must not cost a slow leak its baseline.
        if (verdict == Verdict::accounted_for && kind_of(signal) == Kind::memory && !symptom.large && known.empty()) {
          verdict = Verdict::doubtful;
        }
        if (verdict == Verdict::confirmed && try_report(symptom, investigation, table)) {
          verdict = Verdict::accounted_for;
          investigations.clear();
        }
        Series::Review& review = review_of(symptom);
        review = verdict == Verdict::accounted_for ? Series::Review{symptom.start}
                                                   : Series::Review{review.baseline_from, now_, symptom.evidence};
        return true;
      });
    }
  }

  // False if the change is too small for an incident, as far as can be told yet.
  [[nodiscard]] bool try_report(const Symptom& symptom, const Investigation& investigation, const SampleTable& table) {
    const Signal signal = symptom.metric.signal;
    const Kind kind = kind_of(signal);
    const Cause cause = investigation.find_cause(symptom);
    const Description description =
        describe(table, symptom, cause, kind == Kind::slower ? Stalls::leave_out : Stalls::keep);
    const auto is_large = [&](const Contrast& contrast) {
      return contrast.before.sums.requests > 0 &&
             reaches_threshold(signal, contrast.before, contrast.during, options_.thresholds);
    };
    // A page's own timeline settles its size. Any other key may only have had another mix of pages, or be the one that
    // seems large by chance among many that changed a little; over hours, the site's load changes every page's time a
    // little. On average, a ramp has half of its final size.
    const double threshold = threshold_size(kind, options_.thresholds) * (symptom.gradual ? 0.5 : 1);
    const bool may_be_load = kind == Kind::slower && steps_in(now_ - symptom.start) > kStepsInHour;
    const bool is_page = symptom.key.dimension == Dimension::script_name && !may_be_load &&
                         std::ranges::count(cause.scope, symptom.key) > 0;
    const bool key_is_large =
        symptom.large &&
        (is_page || is_of_rate(kind) || investigation.shift(symptom).exceeds(threshold, kind == Kind::slower ? 3 : 2));
    const Shift shift = investigation.shift(cause);
    // The timeline and the description include what known incidents did, which alone can double a p95.
    const bool is_clear = symptom.large && !investigation.leaves_out_incidents()
                              ? shift.exceeds(0, kind == Kind::slower ? 4 : 2)
                              : shift.exceeds(0, 6) && shift.exceeds(0.7 * threshold, 1);
    const bool cause_is_large = (is_large(description.requests) || is_large(description.timer)) && is_clear;
    if (!key_is_large && !cause_is_large) return false;
    report(symptom, cause, describe(table, symptom, cause), table);
    return true;
  }

  // Opens an incident, unless an open one has the same cause.
  void report(const Symptom& symptom, const Cause& cause, const Description& description, const SampleTable& table) {
    const Kind kind = kind_of(symptom.metric.signal);
    std::vector<Watch*> alike;
    for (Watch& watch : state.watches) {
      Incident& open = incident_of(watch);
      if (open.kind != kind) continue;
      const Duration apart = abs(open.started - symptom.start);
      if (covers(open.cause, cause) && (covers(cause, open.cause) || apart <= steps(kTogether))) {
        watch.last_change = std::max(watch.last_change, symptom.start);
        return;
      }
      if (kind != Kind::silence && covers(cause, open.cause) && apart <= steps(kSpreads)) {
        watch.explain_again.reset();
        return explain(watch, cause, description);
      }
      if (kind != Kind::silence && open.cause.timer == cause.timer && apart <= steps(kTogether))
        alike.push_back(&watch);
    }
    // Two may be chance. Three alike that began together have one cause, which is in what they share.
    if (alike.size() >= 2) {
      Cause shared = cause;
      for (const Watch* watch : alike) {
        std::erase_if(shared.scope,
                      [&](const Key& key) { return std::ranges::count(incident_of(*watch).cause.scope, key) == 0; });
      }
      alike.front()->explain_again.reset();
      return explain(*alike.front(), shared, describe(table, symptom, shared));
    }
    if (state.watches.size() >= kOpenMax) return;

    const std::uint64_t id = state.next_id++;
    state.incidents.push_back({.id = id, .started = symptom.start, .kind = kind});
    state.watches.push_back({.id = id, .first_symptom = symptom, .last_change = symptom.start});
    if (kind != Kind::silence) state.watches.back().explain_again = now_ + steps(kTogether);
    explain(state.watches.back(), cause, description);
    news_.push_back({News::Event::opened, state.incidents.back()});
  }

  // May merge younger incidents into this one, which ends their watches.
  void explain(Watch& watch, const Cause& cause, const Description& description) {
    Incident& incident = incident_of(watch);
    incident.cause = cause;
    incident.example_before = description.example_before;
    incident.example_during = description.example_during;
    choose_witness(series_, description, options_, watch, incident);
    if (date_again(watch)) choose_witness(series_, description, options_, watch, incident);

    std::vector<std::uint64_t> covered;
    for (const Incident& other : state.incidents) {
      if (other.id > incident.id && !other.ended && other.kind == incident.kind && other.kind != Kind::silence &&
          covers(cause, other.cause) && abs(other.started - incident.started) <= steps(kSpreads)) {
        covered.push_back(other.id);
      }
    }
    for (const std::uint64_t id : covered) merge_away(id);
  }

  // The first key to show a change is often a thin one that by chance seems to have begun early. The witness knows
  // better, for as long as its periods are single steps. Returns whether the start has moved.
  bool date_again(Watch& watch) {
    Symptom& symptom = watch.first_symptom;
    const Series* witness = series_.find(watch.witness);
    if (witness == nullptr || watch.metric.signal == Signal::silence) return false;
    const std::optional<WallTime> start = date_jump(*witness, watch.metric, symptom.baseline_start);
    if (!start || start == symptom.start || now_ - *start < steps(2) || now_ - *start > steps(kDatedUntil))
      return false;
    // If it was an incident before then too, it has only got worse.
    const Activity between = activity_of(witness->periods(symptom.start, *start));
    if (between.sums.steps > kTogether &&
        reaches_threshold(watch.metric.signal, watch.before, between, options_.thresholds)) {
      return false;
    }
    incident_of(watch).started = watch.last_change = symptom.start = *start;
    symptom.gradual = false;
    return true;
  }

  void merge_away(std::uint64_t id) {
    const auto incident = std::ranges::find(state.incidents, id, &Incident::id);
    news_.push_back({News::Event::merged, std::move(*incident)});
    state.incidents.erase(incident);
    state.watches.erase(std::ranges::find(state.watches, id, &Watch::id));
  }

  // Explanations improve as samples come in. One a step is enough.
  void explain_again(const SampleSource& samples) {
    const auto due = std::ranges::find_if(state.watches, [&](const Watch& watch) {
      return watch.explain_again && *watch.explain_again <= now_ && watch.calm.sums.steps < kTogether;
    });
    if (due == state.watches.end()) return;
    Symptom& symptom = due->first_symptom;
    const Duration age = now_ - symptom.start;
    due->explain_again = age < steps(kExplainedUntil) ? std::optional(now_ + age / 2) : std::nullopt;
    date_again(*due);

    Comparison comparison = comparison_for(symptom);
    comparison.end = std::max(due->calm_since.value_or(now_), symptom.start + steps(1));  // It may be over already.
    const SampleTable table(samples, comparison, memory_);
    const Signal signal = symptom.metric.signal;
    const auto known = known_incidents(kind_of(signal), table.comparison(), due->id);
    const Investigation investigation(table, signal, known);
    const Verdict verdict = investigation.verify(symptom);
    if (verdict == Verdict::accounted_for && !known.empty()) return merge_away(due->id);
    if (verdict != Verdict::confirmed) return;
    const Cause cause = investigation.find_cause(symptom);
    explain(*due, cause, describe(table, symptom, cause));
  }

  void forget_old_incidents() {
    std::size_t count = state.incidents.size();
    std::size_t bytes = 2 * state.watches.size() * sizeof(Watch);
    for (const Incident& incident : state.incidents) bytes += bytes_of(incident);
    std::erase_if(state.incidents, [&](const Incident& incident) {
      const bool is_crowded = count > kIncidentsMax || bytes > memory_.limit() / 8;
      if (!incident.ended || (!is_crowded && *incident.ended > now_ - options_.history)) return false;
      --count;
      bytes -= bytes_of(incident);
      return true;
    });
    state_lease_.resize(bytes);
  }

  const FinderOptions options_;
  MemoryBudget& memory_;
  SeriesTable series_;
  MemoryLease state_lease_;
  WallTime now_;  // The end of the latest step.
  std::size_t steps_examined_ = 0;
  std::vector<News> news_;
};

Finder::Finder(const FinderOptions& options, MemoryBudget& memory, FinderState state)
    : impl_(std::make_unique<Impl>(options, memory, std::move(state))) {}
Finder::~Finder() = default;

void Finder::warm_up(const ClosedStep& step) { impl_->learn(step); }

std::vector<News> Finder::examine(const ClosedStep& step, const SampleSource& samples) {
  return impl_->examine(step, samples);
}

const FinderState& Finder::state() const { return impl_->state; }

}  // namespace pinbad::incident
