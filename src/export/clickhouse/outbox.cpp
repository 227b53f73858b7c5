#include "export/clickhouse/outbox.h"

namespace pinbad::exporter {

std::uint64_t Outbox::push(Batch batch) {
  bytes_ += batch.bytes.size();
  batches_.push_back(std::move(batch));
  return trim();
}

std::uint64_t Outbox::put_back(Batch batch) {
  bytes_ += batch.bytes.size();
  batches_.push_front(std::move(batch));
  return trim();
}

Batch Outbox::take(std::size_t bytes_max) {
  if (empty()) return {};
  Batch joined = pop();
  while (!empty() && joined.bytes.size() + batches_.front().bytes.size() <= bytes_max) {
    const Batch next = pop();
    joined.bytes += next.bytes;
    joined.rows += next.rows;
  }
  return joined;
}

Batch Outbox::pop() {
  Batch oldest = std::move(batches_.front());
  batches_.pop_front();
  bytes_ -= oldest.bytes.size();
  return oldest;
}

std::uint64_t Outbox::trim() {
  std::uint64_t dropped = 0;
  while (bytes_ > bytes_max_) dropped += pop().rows;
  return dropped;
}

}  // namespace pinbad::exporter
