#pragma once

#include <optional>
#include <span>
#include <vector>

#include "incident/explain/population.h"
#include "incident/explain/sample_table.h"
#include "pinbad/incident/finder.h"

namespace pinbad::incident {

enum class Verdict : std::uint8_t {
  confirmed,
  doubtful,       // The samples cannot tell yet.
  accounted_for,  // By a known incident, or by a change in the mix of requests.
};

// Asks samples about the symptoms of one signal that began together.
class Investigation {
 public:
  // What the `known` incidents did is taken out of the samples first.
  Investigation(const SampleTable& table, Signal signal, std::span<const Incident* const> known);

  [[nodiscard]] bool leaves_out_incidents() const { return !known_.empty(); }
  [[nodiscard]] Verdict verify(const Symptom& symptom) const;

  // How much the symptom's key, or a cause, changed in the samples.
  [[nodiscard]] Shift shift(const Symptom& symptom) const;
  [[nodiscard]] Shift shift(const Cause& cause) const;

  [[nodiscard]] Cause find_cause(const Symptom& symptom) const;

 private:
  struct Selection {
    Terms scope;
    Terms timer;
  };

  [[nodiscard]] bool is_known(const SampleTable::Request& request) const;
  [[nodiscard]] bool is_known(const SampleTable::Request& request, const SampleTable::Timer& timer) const;
  [[nodiscard]] double own_seconds(const SampleTable::Request& request) const;
  [[nodiscard]] Population request_population() const;
  [[nodiscard]] Population timer_population() const;
  [[nodiscard]] double known_share(const Terms& part, bool during) const;

  [[nodiscard]] std::optional<Selection> blame_timer(const Terms& scope, std::optional<Term> excluded) const;
  [[nodiscard]] std::optional<Selection> locate_timer(const Terms& start, std::optional<Term> excluded) const;
  [[nodiscard]] bool accounts_for_change(const Selection& selection) const;
  [[nodiscard]] TimerChange timer_change(const Selection& selection) const;
  [[nodiscard]] Terms best_name(Terms scope, const Terms& shared) const;

  const SampleTable& table_;
  const Signal signal_;
  std::vector<Selection> known_;
  Population requests_;
  Population timers_;  // Empty, except for Kind::slower.
};

}  // namespace pinbad::incident
