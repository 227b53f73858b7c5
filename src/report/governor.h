#pragma once

#include <list>
#include <memory>
#include <span>

#include "pinbad/base/log.h"
#include "pinbad/report/reading.h"
#include "report/report.h"

namespace pinbad::report {

// Keeps the reports within pinba_report_memory. A report cannot refuse an event, so room is made before it counts:
// - Up to 70% of the budget, reports take new keys; see new_rows_max(). The slices of those keys go on growing.
// - Past 90%, the largest report drops its oldest slices; see make_room().
// - The last 10% is for what one report grows by in one batch, and batch_events() keeps a batch that small. Each
//   further report that counts at the same time needs another 10%; see has_room().
// What the reports have let go of and statements keep alive is `held`. It may use the room below 90% that the reports
// leave, and never takes any from them: the excess is charged to query_memory, and past half of that, or when that is
// full, the statements that hold most are cancelled. Only the builder's thread uses it, but for definitions() and
// its const functions.
class Governor {
 public:
  Governor(std::size_t memory, MemoryBudget& query_memory, Log log);

  [[nodiscard]] Accounts accounts() { return {&whole_, &held_}; }
  [[nodiscard]] MemoryBudget& definitions() { return definitions_; }

  // How many requests and timers a batch may have.
  [[nodiscard]] std::size_t batch_events() const;

  // How many new keys the report may take from the next batch.
  [[nodiscard]] std::size_t new_rows_max(const Report& report, const InternTable& texts) const;

  // Whether a report may count a batch, and use `extra` bytes while it does, while `running` others do the same.
  [[nodiscard]] bool has_room(std::size_t extra, std::size_t running) const;

  // Takes memory from `reports` until one of them may count a batch, and use `extra` bytes while it does.
  void make_room(std::span<Report* const> reports, std::size_t extra, Instant now);

  // Takes the holds of new readings out of `holds`.
  void watch(std::list<std::weak_ptr<Hold>>& holds) { holds_.splice(holds_.end(), holds); }

  // Cancels statements if they hold too much, and returns whether they do. Those that read `now` hold nothing yet.
  bool limit_holds(Instant now);

  // Forgets the readings that have ended, and gives the system back the memory of a flood that has passed.
  void tidy();

 private:
  [[nodiscard]] std::size_t mark(std::size_t percent) const { return whole_.limit() / 100 * percent; }

  const Log log_;
  MemoryBudget whole_;
  MemoryBudget held_;
  MemoryBudget definitions_;
  MemoryLease definitions_in_whole_;
  MemoryLease held_in_query_memory_;
  std::list<std::weak_ptr<Hold>> holds_;
  std::size_t peak_bytes_ = 0;
  LogThrottle throttle_{std::chrono::minutes(15)};
};

}  // namespace pinbad::report
