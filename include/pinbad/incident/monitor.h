#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "pinbad/base/log.h"
#include "pinbad/base/statistic.h"
#include "pinbad/incident/finder.h"
#include "pinbad/pool/late_requests.h"
#include "pinbad/report/builder.h"

namespace pinbad::incident {

// A timeline to watch. Its keys are those of `dimension`; Dimension::all has none.
struct WatchedTimeline {
  Dimension dimension;
  report::ReportRef report;
};

// Is consulted whenever the rows are about to be published, with the finder's lock held. Either may be empty.
struct Observer {
  std::function<bool(const Incident&)> is_muted;  // Decides `muted` of the open ones.
  std::function<void(std::span<const Incident>)> see;
};

// What has reached pinbad, and is in no timeline.
struct Uncounted {
  std::function<std::uint64_t()> dropped;  // How many requests it has dropped since its start.
  const pool::LateRequests& late;
};

// Shows a Finder each step of the timelines as it closes, logs what it finds, and publishes its state. It reads as a
// statement does, so the builder never waits for it. Thread-safe.
class Monitor {
 public:
  // The first of `timelines` is that of Dimension::all, and all have the step of `options`. `builder` and `clock` must
  // outlive it.
  Monitor(std::vector<WatchedTimeline> timelines, const FinderOptions& options, report::Builder& builder,
          const Clock& clock, Log log, Uncounted uncounted, Observer observer = {});

  // Goes on from an earlier run. Steps that are older than the monitor only teach it the baselines.
  void resume(FinderState saved, const LongMemory& habits = {});

  // Examines the steps that have closed since the last call, and returns what happened in them, oldest first.
  std::vector<News> catch_up(const std::stop_token& stop = {});

  // As in Finder. Both have published their change when they return.
  [[nodiscard]] std::optional<News> close(std::uint64_t id);
  void annotate(const std::function<void(Incident&)>& edit);

  // Consults the observer now, since its mutes have changed.
  void review();

  // Forgets all incidents and baselines. Ids are still never reused.
  void clear();

  [[nodiscard]] std::shared_ptr<const FinderState> state() const;
  [[nodiscard]] std::vector<Statistic> statistics() const;
  [[nodiscard]] LongMemory long_memory() const;  // Waits for a step that is being examined.

 private:
  void restart(FinderState state, const LongMemory& habits);
  void publish();
  void tell(const News& news) const;

  const std::vector<WatchedTimeline> timelines_;
  const FinderOptions options_;
  report::Builder& builder_;
  const Log log_;
  const Uncounted uncounted_;
  const Observer observer_;
  const WallTime began_;
  MemoryBudget memory_;

  mutable std::mutex finder_mutex_;  // Guards these four. Taken before `state_mutex_`.
  std::optional<Finder> finder_;
  WallTime last_step_ = WallTime::min();
  std::uint64_t dropped_ = 0;
  std::optional<std::uint64_t> version_published_;

  mutable std::mutex state_mutex_;  // Guards these two.
  std::shared_ptr<const FinderState> state_;
  FinderStatus status_;
};

}  // namespace pinbad::incident
