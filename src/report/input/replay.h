#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "pinbad/pool/pool.h"
#include "report/input/batch.h"

namespace pinbad::report {

// The rows that reports which start late have still to see: the pool as it was, and then what the builder has counted
// since. A block stays pinned only until its rows have been through, so ingest gets the oldest back first.
// Not thread-safe.
class Replay {
 public:
  // From `wanted_since` on, or from when the pool is complete if that is later.
  Replay(pool::Pool& pool, Instant wanted_since);

  [[nodiscard]] Instant since() const { return since_; }
  [[nodiscard]] bool empty() const { return order_.empty(); }

  // Rows that the builder has counted, and has not yet marked as read.
  void append(std::span<const pool::Span> spans);

  void load(Batch& batch) { batch.load(order_); }
  void release(const Batch& batch);  // When it has been counted.

 private:
  struct Held {
    pool::Pin pin;
    std::uint32_t end;  // Of its rows that are wanted.
  };

  // False if the block has been recycled.
  bool hold(const pool::Span& span);

  Instant since_;
  ArrivalOrder order_{{}};
  std::map<std::uint64_t, Held> held_;  // By serial number.
};

}  // namespace pinbad::report
