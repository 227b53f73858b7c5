#include "report/input/replay.h"

#include <algorithm>

namespace pinbad::report {

using pool::Pin;

Replay::Replay(pool::Pool& pool, MemoryBudget& pin_memory, Instant wanted_since)
    : pin_memory_(pin_memory), extent_(pool.extent()), since_(std::max(wanted_since, extent_->complete_since)) {
  for (pool::Span span : extent_->spans) {
    // A block that is gone already stays in the order, and load() finds it so.
    if (const auto pin = Pin::of(span, pin_memory_, Pin::Overdraft::allow)) {
      span.begin = span.block->first_row_since(span.begin, span.end, since_);
      if (span.begin == span.end) continue;
      span.arrival = span.block->arrival(span.begin).instant;
    }
    order_.add({&span, 1});
  }
}

bool Replay::load(Batch& batch, std::size_t events_max) {
  pins_.clear();
  do {
    if (pins_.contains(order_.front().serial)) continue;
    auto pin = Pin::of(order_.front(), pin_memory_, Pin::Overdraft::allow);
    if (!pin) return false;
    pins_.emplace(order_.front().serial, std::move(*pin));
  } while (batch.add(order_, events_max) && !order_.empty());
  return true;
}

}  // namespace pinbad::report
