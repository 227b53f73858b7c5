#pragma once

#include <memory>
#include <vector>

#include "pinbad/base/statistic.h"
#include "pinbad/history/disk.h"
#include "pinbad/report/builder.h"

namespace pinbad::incident {
class Monitor;
}

namespace pinbad::history {

// Keeps on disk the timelines, samples and incidents, and gives them back at the next start. Memory is the truth: a
// thread of its own reads it as a statement would, lets go, and only then writes what the disk lacks. So a disk that
// fails or hangs holds up nothing else, and is brought up to date when it works again. Thread-safe.
class History {
 public:
  static constexpr Duration kSaveEvery = std::chrono::seconds(10);

  // `clock`, `builder` and `incidents` must outlive it. It does not touch the disk before restore().
  History(std::unique_ptr<Disk> disk, const Clock& clock, report::Builder& builder, incident::Monitor& incidents,
          Log log);
  ~History();

  // All that are to be kept from now on. The files of any other are removed.
  void set_timelines(std::vector<report::ReportRef> timelines);

  // Gives back what the disk has, while counting goes on. Files that cannot be used are set aside and logged.
  // Call it once, before any of the rest.
  void restore();

  // Has it save every kSaveEvery from now on.
  void save_regularly();

  // Waits until all that has been counted is on disk, or a write has failed. That is logged too.
  Outcome<> save();

  // Removes all that is on disk, after memory has been emptied. If that fails or takes long, it says so, and goes
  // on trying.
  [[nodiscard]] Outcome<> forget();

  [[nodiscard]] std::vector<Statistic> statistics() const;

 private:
  class Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace pinbad::history
