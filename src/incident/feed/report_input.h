#pragma once

#include <deque>
#include <span>
#include <string>

#include "pinbad/incident/input.h"
#include "pinbad/incident/monitor.h"

// What the builder publishes, in the form that the finder takes.
namespace pinbad::incident {

// Gathers the keys of one step from all the timelines. It borrows from their snapshots.
class StepReader {
 public:
  // `snapshots` has one for each of `timelines`.
  StepReader(std::span<const WatchedTimeline> timelines,
             std::span<const std::shared_ptr<const report::Snapshot>> snapshots)
      : timelines_(timelines), snapshots_(snapshots) {}

  // Valid until the next call.
  [[nodiscard]] const ClosedStep& read(const report::Step& step);

 private:
  void add_cells(Dimension dimension, const report::Snapshot& snapshot, const report::Chunk& chunk);
  [[nodiscard]] std::optional<KeyView> key_of(Dimension dimension, const report::Snapshot& snapshot, report::RowId row);

  const std::span<const WatchedTimeline> timelines_;
  const std::span<const std::shared_ptr<const report::Snapshot>> snapshots_;
  ClosedStep step_;
  std::deque<std::string> texts_;  // Of the keys that no snapshot spells.
};

class ListedSamples final : public SampleSource {
 public:
  explicit ListedSamples(const report::SampleList& batches) : batches_(batches) {}

  void for_each(WallTime from, WallTime to, std::size_t count_max,
                const std::function<void(const Sample&)>& visit) const override;

 private:
  const report::SampleList& batches_;
};

}  // namespace pinbad::incident
