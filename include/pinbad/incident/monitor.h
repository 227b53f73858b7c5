#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "pinbad/base/log.h"
#include "pinbad/incident/finder.h"
#include "pinbad/report/builder.h"

namespace pinbad::incident {

// A timeline to watch. Its keys are those of `dimension`; Dimension::all has none.
struct WatchedTimeline {
  Dimension dimension;
  report::ReportRef report;
};

// Shows a Finder each step of the timelines as it closes, logs what it finds, and publishes its state. It reads as a
// statement does, so the builder never waits for it. Thread-safe.
class Monitor {
 public:
  // The first of `timelines` is that of Dimension::all, and all have its steps. `builder` and `clock` must outlive it.
  Monitor(std::vector<WatchedTimeline> timelines, const Thresholds& thresholds, report::Builder& builder,
          const Clock& clock, Log log);

  // Goes on from the state of an earlier run. Steps that are older than the monitor only teach it the baselines.
  void resume(FinderState saved);

  void start();  // On a thread of its own.

  // Examines the steps that have closed since the last call. The thread does this once a step.
  void catch_up(const std::stop_token& stop = {});

  // Forgets all incidents and baselines. Ids are still never reused.
  void clear();

  [[nodiscard]] std::shared_ptr<const FinderState> state() const;

 private:
  void run(const std::stop_token& stop);
  void restart(FinderState state);
  void publish();

  const std::vector<WatchedTimeline> timelines_;
  const FinderOptions options_;
  report::Builder& builder_;
  const Clock& clock_;
  const Log log_;
  const WallTime began_;
  MemoryBudget memory_;

  std::mutex finder_mutex_;  // Guards these two. Taken before `state_mutex_`.
  std::optional<Finder> finder_;
  WallTime last_step_ = WallTime::min();

  mutable std::mutex state_mutex_;  // Guards the pointer.
  std::shared_ptr<const FinderState> state_;

  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace pinbad::incident
