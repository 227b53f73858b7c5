#include "report/input/arrival_order.h"

#include "pinbad/base/assert.h"

namespace pinbad::report {

pool::Span ArrivalOrder::take(std::size_t timers_max) {
  PINBAD_ASSERT(!empty() && timers_max > 0);
  pool::Span taken = front();
  pool::Span rest = front();
  spans_.pop();
  const pool::RequestRecord& first = taken.block->request(taken.begin);
  for (; rest.begin < rest.end; ++rest.begin) {
    const pool::RequestRecord& next = rest.block->request(rest.begin);
    if (next.arrival == first.arrival && next.first_timer < first.first_timer + timers_max) continue;
    rest.arrival = rest.block->arrival(rest.begin).instant;
    spans_.push(rest);
    break;
  }
  taken.end = rest.begin;
  return taken;
}

}  // namespace pinbad::report
