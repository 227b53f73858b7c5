#pragma once

#include <deque>
#include <span>
#include <vector>

#include "pinbad/pool/block.h"

namespace pinbad::report {

// Interleaves the shards' rows by time of arrival.
class ArrivalOrder {
 public:
  // Each shard's spans must be oldest first, and must stay readable.
  explicit ArrivalOrder(std::span<const pool::Span> spans);

  // Rows that are newer than all that its shard has had.
  void append(const pool::Span& span);

  [[nodiscard]] bool empty() const { return shards_.empty(); }

  // The oldest rows left: some that arrived together in one block. Requires !empty().
  [[nodiscard]] pool::Span take();

  void skip_before(Instant instant);

 private:
  using Shard = std::deque<pool::Span>;  // Oldest first, and never empty.

  [[nodiscard]] static Instant next_arrival(const Shard& shard);

  std::vector<Shard> shards_;
};

}  // namespace pinbad::report
