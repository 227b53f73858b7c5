#include "export/clickhouse/outbox.h"

namespace pinbad::exporter {

std::uint64_t Outbox::push(EncodedRows batch) {
  if (batch.bytes.size() > budget_.limit()) return batch.rows;
  std::uint64_t dropped = 0;
  while (!lease_.try_grow(batch.bytes.size())) dropped += pop().rows;
  batches_.push_back(std::move(batch));
  return dropped;
}

std::uint64_t Outbox::put_back(const JoinedRows& unsent) {
  if (!lease_.try_grow(unsent.bytes.size())) return unsent.rows;
  std::size_t start = unsent.bytes.size();
  for (auto part = unsent.parts.rbegin(); part != unsent.parts.rend(); ++part) {
    start -= part->bytes;
    batches_.push_front({unsent.bytes.substr(start, part->bytes), part->rows});
  }
  return 0;
}

JoinedRows Outbox::take(std::size_t bytes_max) {
  JoinedRows joined;
  while (!empty() && (joined.parts.empty() || joined.bytes.size() + batches_.front().bytes.size() <= bytes_max)) {
    const EncodedRows next = pop();
    joined.bytes += next.bytes;
    joined.rows += next.rows;
    joined.parts.push_back({next.bytes.size(), next.rows});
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
