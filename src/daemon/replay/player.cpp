#include "daemon/replay/player.h"

#include <algorithm>

namespace pinbad::daemon {
namespace {

Moment set_to(WallTime time, ManualClock& clock) {
  clock.step_wall(time - clock.wall());
  return clock.moment();
}

// The finder must see each step before it is merged into a coarse one, and its samples before they are thinned.
Duration stride_for(const catalog::Options& options) {
  const std::int64_t fine_steps = std::min(options.timeline_history / options.timeline_step, Player::kFineStepsMin);
  return options.timeline_step * std::max<std::int64_t>(fine_steps / 4, 1);
}

DataOptions paced_by_player(DataOptions options) {
  options.builder.clock_leaps = true;
  options.builder.has_own_thread = false;
  return options;
}

}  // namespace

Player::Player(ingest::Recording& recording, const DataOptions& options, const ingest::Rules& rules, const Log& log)
    : recording_(recording),
      step_(options.catalog.timeline_step),
      stride_(stride_for(options.catalog)),
      unread_bytes_max_(std::min(options.pool.memory / 8, 2 * kMiB)),
      origin_(set_to(round_down(recording.first(), std::chrono::seconds(1)), clock_)),
      data_(paced_by_player(options), rules, clock_, log) {
  data_.restore();
  data_.builder.catch_up();
}

// Counting and examining cost much the same for one quiet step as for many, so steps go together until they are full.
void Player::play(const std::function<void(WallTime)>& on_progress) {
  while (clock_.wall() < end()) {
    WallTime edge = std::min(round_down(clock_.wall(), step_) + stride_, end());
    while (recording_.play(edge, unread_bytes_max_, origin_, data_.intake) >= unread_bytes_max_) {
      edge = std::min(edge, next_edge(recording_.next_time().value_or(edge), step_));
      data_.builder.catch_up();
    }
    clock_.advance(edge - clock_.wall());
    data_.step();
    on_progress(edge);
  }
}

}  // namespace pinbad::daemon
