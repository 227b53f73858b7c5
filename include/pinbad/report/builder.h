#pragma once

#include <cstdint>
#include <memory>

#include "pinbad/base/clock.h"
#include "pinbad/base/log.h"
#include "pinbad/base/memory.h"
#include "pinbad/report/portable_step.h"
#include "pinbad/report/reading.h"

namespace pinbad::pool {
class Pool;
}

namespace pinbad::report {

struct BuilderOptions {
  Duration window = std::chrono::seconds(900);  // Of the raw requests, slow requests and tags.
  std::size_t memory = 512 * kMiB;              // For all reports together.
  std::size_t threads = 1;                      // All but one count only while that one is behind.
  std::size_t slow_requests_per_script = 3;
  SampleOptions samples;
  // Steps that the clock passes over at once were quiet, as in a replay. Otherwise they are a gap: nobody was counting.
  bool clock_leaps = false;
  // Without one, each caller does the work that it would wait for, and nothing is counted in between. That suits a
  // replay, whose one thread then finds the requests and reports in its own processor's cache.
  bool has_own_thread = true;
};

struct BuilderUsage {
  std::size_t reports = 0;  // Started.
  std::size_t bytes = 0;
  std::size_t bytes_max = 0;
  std::size_t sample_bytes = 0;  // A part of `bytes`.
  std::size_t held_bytes = 0;    // What the reports have let go of, and readers keep alive.
  std::size_t texts = 0;         // Distinct key texts.
  std::uint64_t overflow_events = 0;
  std::uint64_t slices_retired_early = 0;
};

// Keeps all reports current from the pool, on threads of its own, which are their only writers. It counts about once a
// second, and sooner under load or for a reader. Readers get immutable state that it has published, and hold no lock
// while they use it. Thread-safe.
class Builder {
 public:
  // Callers of inherit() give about this many rows at a time, so that readers and new requests wait little.
  static constexpr std::size_t kInheritedRowsMax = 4096;

  // Pins, and what readers keep alive beyond options.memory, are charged to `query_memory`.
  Builder(pool::Pool& pool, const Clock& clock, const BuilderOptions& options, MemoryBudget& query_memory,
          const Log& log);
  ~Builder();

  // For what definitions keep, compiled filters among it. It is a share of options.memory, with a floor.
  [[nodiscard]] MemoryBudget& definition_memory();

  // All of options.memory. The reports make room for what others charge to it.
  [[nodiscard]] MemoryBudget& memory();

  // The report for `spec`, which must be valid. It costs nothing until it is started or read. `compile` is needed if a
  // filter is an expression.
  [[nodiscard]] ReportRef acquire(const ReportSpec& spec, const CompileExpression& compile = {});

  // From now on acquire() gives a new report for this one's spec, even while this one lives on.
  void retire(const ReportRef& report);

  // Has the report filled from the pool, and kept current from then on, unless it is already. Does not wait for that.
  void start(const ReportRef& report);

  [[nodiscard]] Reading read(const ReadRequest& request);

  // Puts steps of an earlier timeline, newest first and in the format of this one, before those that it has. The
  // newest may run into its oldest, and are then added to that. Returns whether it could hold older ones too.
  // Requires that none of their events is in the timeline already.
  bool inherit(const ReportRef& timeline, std::span<const PortableStep> steps);

  // Starts a timeline with the steps of another, and not from the pool. Returns the last snapshot of the other, whose
  // requests are exactly those that were handed on. Null, with nothing done, if the timeline has been started already.
  std::shared_ptr<const Snapshot> take_over(const ReportRef& timeline, const ReportRef& predecessor,
                                            const StepConverter& converter);

  // Puts back the samples of an earlier run, newest batch first, and waits for that.
  void restore(SampleBatch batch);

  // Empties the pool, the slow requests, the samples and every report but the `forever` ones.
  void delete_all();

  // Waits until all that ingest has published is counted, what is old has expired, and every report has started.
  void catch_up();

  [[nodiscard]] BuilderUsage usage() const;
  [[nodiscard]] Instant last_progress() const;

 private:
  class Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace pinbad::report
