#pragma once

#include <functional>

#include "pinbad/daemon/data_path.h"
#include "pinbad/ingest/recording.h"

namespace pinbad::daemon {

// A DataPath on the clock of a recording. Not thread-safe.
class Player {
 public:
  // With timelines that keep fewer fine steps than this, it plays more slowly.
  static constexpr std::int64_t kFineStepsMin = 120;

  // Throws std::runtime_error. `recording` must outlive it.
  Player(ingest::Recording& recording, const DataOptions& options, const ingest::Rules& rules, const Log& log);

  // Plays all of the recording, and stops the clock at end(). Calls on_progress(now) now and then.
  void play(const std::function<void(WallTime)>& on_progress);

  // The whole seconds that the recording's requests are in.
  [[nodiscard]] WallTime start() const { return origin_.wall; }
  [[nodiscard]] WallTime end() const { return next_edge(recording_.last(), std::chrono::seconds(1)); }

  [[nodiscard]] DataPath& data() { return data_; }

 private:
  ingest::Recording& recording_;
  const Duration step_;
  const Duration stride_;               // The most that the clock moves at once.
  const std::size_t unread_bytes_max_;  // That the pool takes before the builder must count them.
  ManualClock clock_;
  const Moment origin_;
  DataPath data_;
};

}  // namespace pinbad::daemon
