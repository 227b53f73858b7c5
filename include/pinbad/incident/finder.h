#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/base/memory.h"
#include "pinbad/incident/activity.h"
#include "pinbad/incident/incident.h"
#include "pinbad/incident/input.h"
#include "pinbad/incident/thresholds.h"

namespace pinbad::incident {

struct FinderOptions {
  Duration step = std::chrono::seconds(10);
  Duration history = std::chrono::hours(24);  // How long an incident is kept after its end.
  Thresholds thresholds;
};

// A change in one timeline key. One incident causes many.
struct Symptom {
  Key key;
  Metric metric;
  WallTime baseline_start;
  WallTime start;
  double evidence = 0;   // The log-likelihood ratio of a change against none.
  double size = 0;       // Points of error share as a fraction; for the others, the logarithm of a ratio.
  bool large = false;    // It reaches the threshold by itself. If not, it may do so in a part of the key.
  bool gradual = false;  // A ramp fits it better than a jump.
};

// What is kept of an incident while it is open.
struct Watch {
  std::uint64_t id = 0;
  Symptom first_symptom;                  // The explanation is worked out from here.
  std::optional<WallTime> explain_again;  // When next; nothing once the explanation is final.
  WallTime last_change;                   // Its start, or when it last got worse.
  Key witness;                            // The key that shows it best, and will show its end.
  Metric metric;                          // Of the witness.
  bool witness_is_scope = false;          // Then levels are exact; else they are from samples.
  double impact_scale = 1;                // Requests affected for each that the witness shows.
  Activity before;                        // Of the witness. Frozen.
  Activity during;                        // Up to `calm_since`.
  Activity calm;                          // The latest steps, if on the whole they look like `before`.
  std::optional<WallTime> calm_since;
};

// All that a restart must keep. Plain data.
struct FinderState {
  std::uint64_t next_id = 1;
  std::vector<Incident> incidents;  // By id.
  std::vector<Watch> watches;       // One for each open incident.
};

struct News {
  enum class Event : std::uint8_t { opened, ended, merged };  // A merged incident is gone: another now covers it.
  Event event;
  Incident incident;
};

// Finds changes in timelines, explains them from samples, and follows each incident to its end. docs/incidents.md
// gives the method. All periods are counted in steps. Not thread-safe.
class Finder {
 public:
  // Stays within `memory`, by forgetting the keys that have the least traffic.
  Finder(const FinderOptions& options, MemoryBudget& memory, FinderState state = {});
  ~Finder();

  // Learns from a step of an earlier run, fine or coarse, and looks for nothing. Steps come oldest first.
  void warm_up(const ClosedStep& step);

  // `samples` must reach to the end of the step.
  [[nodiscard]] std::vector<News> examine(const ClosedStep& step, const SampleSource& samples);

  [[nodiscard]] const FinderState& state() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pinbad::incident
