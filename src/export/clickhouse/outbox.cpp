#include "export/clickhouse/outbox.h"

namespace pinbad::exporter {

std::uint64_t Outbox::push(EncodedRows batch) {
  if (batch.bytes.size() > budget_.limit()) return batch.rows;
  std::uint64_t dropped = 0;
  while (!lease_.try_grow(batch.bytes.size())) dropped += pop().rows;
  batches_.push_back(std::move(batch));
  return dropped;
}

std::uint64_t Outbox::put_back(EncodedRows batch) {
  if (!lease_.try_grow(batch.bytes.size())) return batch.rows;
  batches_.push_front(std::move(batch));
  return 0;
}

EncodedRows Outbox::take(std::size_t bytes_max) {
  if (empty()) return {};
  EncodedRows joined = pop();
  while (!empty() && joined.bytes.size() + batches_.front().bytes.size() <= bytes_max) {
    const EncodedRows next = pop();
    joined.bytes += next.bytes;
    joined.rows += next.rows;
  }
  return joined;
}

EncodedRows Outbox::pop() {
  EncodedRows oldest = std::move(batches_.front());
  batches_.pop_front();
  lease_.shrink(oldest.bytes.size());
  return oldest;
}

}  // namespace pinbad::exporter
