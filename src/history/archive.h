#pragma once

#include <list>
#include <memory>
#include <span>
#include <vector>

#include "history/series.h"
#include "pinbad/incident/monitor.h"

namespace pinbad::history {

// All the series on a disk, and what each belongs to. A timeline's is recognised by what it counts and not by a table's
// name, so it survives a RENAME, a replaced view and changed settings. Not thread-safe.
class Archive {
 public:
  // Weak, so that a disk that hangs does not keep a dropped view counting.
  using Timelines = std::span<const std::weak_ptr<const report::CompiledSpec>>;

  Archive(std::unique_ptr<Disk> disk, report::Builder& builder, incident::Monitor& monitor)
      : disk_(std::move(disk)), builder_(builder), monitor_(monitor) {}

  // Returns a line for the log about each file that it has set aside.
  [[nodiscard]] Outcome<std::vector<std::string>> restore(Timelines timelines, WallTime now);

  // These two do all that they can, and give the first error.
  [[nodiscard]] Outcome<> save(Timelines timelines);
  [[nodiscard]] Outcome<> clear();

  [[nodiscard]] std::size_t bytes();
  [[nodiscard]] std::uint64_t written_bytes() const { return written_bytes_; }

 private:
  struct TimelineSeries {
    Series series;
    std::weak_ptr<const report::CompiledSpec> timeline;
    bool is_assigned = false;  // As of assign_series(): a timeline that has ended since may have a successor.
  };

  void assign_series(Timelines timelines);
  [[nodiscard]] std::vector<Series*> all_series();
  template <typename Stage>
  [[nodiscard]] Outcome<> save(Series& series, Stage stage);

  const std::unique_ptr<Disk> disk_;
  report::Builder& builder_;
  incident::Monitor& monitor_;
  Series samples_{*disk_, "samples"};
  Series incidents_{*disk_, "incidents"};
  std::list<TimelineSeries> timelines_;
  std::uint64_t last_timeline_number_ = 0;
  std::uint64_t written_bytes_ = 0;
};

}  // namespace pinbad::history
