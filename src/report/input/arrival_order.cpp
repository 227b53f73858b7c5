#include "report/input/arrival_order.h"

#include <algorithm>
#include <tuple>

namespace pinbad::report {

ArrivalOrder::ArrivalOrder(std::span<const pool::Span> spans) {
  for (const pool::Span& span : spans) append(span);
}

void ArrivalOrder::append(const pool::Span& span) {
  const auto shard =
      std::ranges::find(shards_, span.block->shard, [](const Shard& each) { return each.front().block->shard; });
  (shard != shards_.end() ? *shard : shards_.emplace_back()).push_back(span);
}

pool::Span ArrivalOrder::take() {
  const auto shard = std::ranges::min_element(shards_, {}, next_arrival);
  pool::Span& rest = shard->front();
  pool::Span run = rest;
  const std::uint32_t arrival = run.block->request(run.begin).arrival;
  while (rest.begin < rest.end && run.block->request(rest.begin).arrival == arrival) ++rest.begin;
  run.end = rest.begin;

  if (rest.begin == rest.end) shard->pop_front();
  if (shard->empty()) shards_.erase(shard);
  return run;
}

void ArrivalOrder::skip_before(Instant instant) {
  while (!empty() && next_arrival(*std::ranges::min_element(shards_, {}, next_arrival)) < instant) std::ignore = take();
}

Instant ArrivalOrder::next_arrival(const Shard& shard) {
  return shard.front().block->arrival(shard.front().begin).instant;
}

}  // namespace pinbad::report
