#pragma once

#include <map>
#include <optional>
#include <vector>

#include "pinbad/report/builder.h"
#include "report/families.h"
#include "report/followers/samples.h"
#include "report/followers/slow_requests.h"
#include "report/followers/tag_census.h"
#include "report/governor.h"
#include "report/input/replay.h"
#include "report/read/publication.h"
#include "report/task_runner.h"

namespace pinbad::report {

// Everything that is counted from the pool: the reports that have been asked for, and the followers. Each call does a
// bounded amount of work. Only the builder's thread uses it; within a call, helpers may count some of the reports.
class ReportSet {
 public:
  ReportSet(pool::Pool& pool, const Clock& clock, const BuilderOptions& options, MemoryBudget& query_memory,
            Governor& governor, Log log);

  // Has the report started, unless it has been. One that was stopped a minute ago or more starts afresh.
  void want(const ReportRef& report);

  // Counts the next batch of what has arrived, expires what is old, and ends the reports that nobody refers to.
  void count();

  // Shows the reports that are starting some more of the pool.
  void replay();

  // Has the report count from the horizon on. False, with nothing done, if it has been wanted before.
  bool start_empty(const ReportRef& report);

  // See Builder::inherit(). Requires is_ready().
  bool inherit(const ReportRef& timeline, std::span<const PortableStep> steps);

  void delete_all();
  void restore(SampleBatch batch) { samples_.restore(std::move(batch)); }

  // Adds to the publication what the request names. Requires that is_ready() holds for its reports.
  void publish(const ReadRequest& request, Publication& publication);

  [[nodiscard]] bool is_ready(const ReportRef& report) const { return entries_.at(serial_counted(report)).is_ready(); }
  [[nodiscard]] bool is_starting() const;
  [[nodiscard]] bool is_behind() const { return is_behind_; }  // The last count left some that had arrived.
  [[nodiscard]] Instant horizon() const { return horizon_.instant; }
  [[nodiscard]] BuilderUsage usage() const;

 private:
  enum class Stage : std::uint8_t { wanted, replaying, current, stopped };

  struct Entry {
    ReportRef compiled;
    Stage stage = Stage::wanted;
    std::optional<Report> report;  // Nothing while it is wanted.
    Instant stopped_at;
    std::optional<Instant> late_start;  // It has missed requests from before this.

    [[nodiscard]] bool is_ready() const { return stage == Stage::current || stage == Stage::stopped; }
  };

  // Work that shares nothing with any other, but what is thread-safe.
  struct Task {
    const Report* report;  // Null for a follower.
    std::function<void()> run;
  };

  [[nodiscard]] std::uint64_t serial_counted(const ReportRef& report) const {
    return families_.source_of(report)->serial;
  }
  [[nodiscard]] std::vector<Entry*> entries_in(Stage stage);
  [[nodiscard]] std::vector<Report*> running_reports();
  [[nodiscard]] std::map<std::uint64_t, ReportStats> list_stats();
  [[nodiscard]] bool can_replace(Entry& newer, Entry& older) const;
  [[nodiscard]] bool wants_help(Stage stage) const { return is_behind_ || stage == Stage::replaying; }
  void end_unwanted();
  void run(std::span<const Task> tasks, bool wants_help);
  void feed(Stage stage);
  void advance(Stage stage, Moment now);
  void begin_replay();
  void restart(Entry& entry, Moment since, Stage stage);
  void stop(Entry& entry);

  pool::Pool& pool_;
  const Clock& clock_;
  MemoryBudget& query_memory_;
  Governor& governor_;
  const Log log_;
  const WindowGrid grid_;

  InternTable texts_;
  Commons commons_;
  Batch batch_{texts_};
  SlowRequests slow_requests_;
  TagCensus tags_;
  Samples samples_;
  Families families_;
  std::map<std::uint64_t, Entry> entries_;  // By serial number.
  std::optional<Replay> replay_;            // For those that are `replaying`.
  std::size_t replay_debt_ = 0;             // Requests that it must take, to gain on what has been counted.
  Moment horizon_;                          // Everything that arrived before it is counted.
  Instant emptied_ = horizon_.instant;      // No request from before it is missed: the start, or the last delete_all().
  bool is_behind_ = false;
  LogThrottle overflow_throttle_{std::chrono::minutes(15)};
  TaskRunner runner_;
};

}  // namespace pinbad::report
