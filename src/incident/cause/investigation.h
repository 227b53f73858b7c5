#pragma once

#include <optional>
#include <span>
#include <vector>

#include "incident/cause/population.h"
#include "incident/cause/sample_table.h"
#include "incident/cause/services.h"
#include "pinbad/incident/state.h"

namespace pinbad::incident {

enum class Verdict : std::uint8_t {
  confirmed,
  doubtful,       // The samples cannot tell yet.
  accounted_for,  // By a known finding, or by a change in the mix of requests.
};

// Asks samples about the symptoms of one signal that began together. It is not for a falling rate, which leaves none.
class Investigation {
 public:
  // What the `known` causes did is taken out of the samples first.
  Investigation(const SampleTable& table, const Services& services, Signal signal, std::span<const Cause> known);

  // `is_undisturbed`: no other finding touches the symptom's baseline.
  [[nodiscard]] Verdict verify(const Symptom& symptom, bool is_undisturbed) const;

  // The index of the known cause that touches most of the key's requests, if any touches one.
  [[nodiscard]] std::optional<std::size_t> nearest_known(const Key& key) const;

  [[nodiscard]] bool has_known_in(std::span<const Key> scope) const {
    return nearest_known(scope.empty() ? Key() : scope.front()).has_value();
  }

  // How much a key, or a cause, changed in the samples.
  [[nodiscard]] Shift shift(const Key& key) const;
  [[nodiscard]] Shift shift(const Cause& cause) const;

  // The samples, and what is left of them without the known causes.
  [[nodiscard]] const SampleTable& table() const { return table_; }
  [[nodiscard]] const Services& services() const { return services_; }
  [[nodiscard]] Signal signal() const { return signal_; }
  [[nodiscard]] const Population& requests() const { return requests_; }
  [[nodiscard]] const Population& timers() const { return timers_; }  // Empty, except for Kind::slower.
  [[nodiscard]] bool counts(const SampleTable::Request& request) const;
  [[nodiscard]] bool is_known(const SampleTable::Request& request, const SampleTable::Timer& timer) const;
  [[nodiscard]] double own_seconds(const SampleTable::Request& request) const;

 private:
  struct Selection {
    Terms scope;
    Terms timer;
    std::size_t cause = 0;  // Its index among the known ones.
  };

  [[nodiscard]] std::vector<Selection> selections_of(std::span<const Cause> known) const;
  [[nodiscard]] bool is_known(const SampleTable::Request& request) const;
  [[nodiscard]] std::set<std::int64_t> stall_beside_known() const;
  [[nodiscard]] Population request_population() const;
  [[nodiscard]] Population timer_population() const;
  [[nodiscard]] double known_share(const Terms& part) const;
  [[nodiscard]] bool answers_came_back(const Terms& part) const;

  const SampleTable& table_;
  const Services& services_;
  const Signal signal_;
  std::vector<Selection> known_;
  std::set<std::int64_t> stall_;  // Steps that are left out.
  Population requests_;
  Population timers_;
};

}  // namespace pinbad::incident
