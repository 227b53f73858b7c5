#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "pinbad/pool/pool.h"
#include "report/input/batch.h"

namespace pinbad::report {

// The rows that reports which start late have still to see: the pool as it was, and then what the builder has counted
// since. It pins only the blocks of the batch in hand, so like a statement it never holds up ingest, and can be
// overtaken. Not thread-safe.
class Replay {
 public:
  // From `wanted_since` on, or from when the pool is complete if that is later.
  Replay(pool::Pool& pool, MemoryBudget& pin_memory, Instant wanted_since);

  [[nodiscard]] Instant since() const { return since_; }
  [[nodiscard]] bool empty() const { return order_.empty(); }

  // Rows that the builder has counted since the replay began.
  void append(std::span<const pool::Span> spans) { order_.add(spans); }

  // Fills an empty batch, whose blocks stay pinned until the next call. False if ingest has reused one that was to
  // come.
  [[nodiscard]] bool load(Batch& batch, std::size_t events_max);

 private:
  MemoryBudget& pin_memory_;
  const std::shared_ptr<const pool::Extent> extent_;  // While it lives, its blocks are the last that ingest reuses.
  const Instant since_;
  ArrivalOrder order_;
  std::map<std::uint64_t, pool::Pin> pins_;  // By serial number.
};

}  // namespace pinbad::report
