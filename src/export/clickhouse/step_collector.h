#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "export/clickhouse/clickhouse_table.h"
#include "export/clickhouse/outbox.h"
#include "export/followed_table.h"

namespace pinbad::exporter {

// Turns each step of the named timelines into batches of ClickHouse rows, once.
// Not thread-safe, except for statistics().
class StepCollector {
 public:
  StepCollector(const ClickHouseOptions& options, const Inputs& sources, const Log& log,
                std::function<void(EncodedRows)> submit);

  // Submits the steps that have closed. Cheap to call often: it reads only a few times in each step.
  void collect_closed();

  // Submits the steps still filling too. For the end, when no more requests come.
  void collect_all();

  [[nodiscard]] std::vector<Statistic> statistics() const;

 private:
  struct Timeline {
    FollowedTable table;
    WallTime done_through = WallTime::min();  // The last step submitted.
    std::optional<WallTime> filling;          // The step that was open at the last read.
  };

  void follow_tables();
  [[nodiscard]] Duration read_interval() const;
  void collect(bool open_too);
  void encode(Timeline& timeline, const report::Snapshot& snapshot, bool open_too);
  void note_if_missed(Timeline& timeline, const report::Snapshot& snapshot);
  void flush();

  const Clock& clock_;
  report::Builder& builder_;
  Log log_;
  std::function<void(EncodedRows)> submit_;
  Origin origin_;
  std::vector<Timeline> timelines_;
  Instant last_read_;
  std::string encoded_;  // Rows that are not yet in a batch.
  std::uint64_t encoded_rows_ = 0;
  LogThrottle throttle_;
  std::atomic<std::uint64_t> steps_missed_ = 0;
};

}  // namespace pinbad::exporter
