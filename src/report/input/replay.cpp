#include "report/input/replay.h"

#include <algorithm>

namespace pinbad::report {

Replay::Replay(pool::Pool& pool, Instant wanted_since) {
  const std::shared_ptr<const pool::Snapshot> raw = pool.snapshot();
  since_ = std::max(wanted_since, raw->complete_since());
  for (const pool::Span& span : raw->spans()) {
    if (hold(span)) {
      order_.append(span);
    } else {
      since_ = std::max(since_, pool.snapshot()->complete_since());
    }
  }
  order_.skip_before(since_);
  for (const pool::Span& span : raw->spans()) {
    if (held_.contains(span.serial) && span.block->arrival(span.end - 1).instant < since_) held_.erase(span.serial);
  }
}

void Replay::append(std::span<const pool::Span> spans) {
  for (const pool::Span& span : spans) {
    if (hold(span)) order_.append(span);
  }
}

void Replay::release(const Batch& batch) {
  for (const Batch::Run& run : batch.runs()) {
    if (held_.at(run.span.serial).end == run.span.end) held_.erase(run.span.serial);
  }
}

bool Replay::hold(const pool::Span& span) {
  pool::Pin pin(span);
  if (!pin) return false;
  held_.insert_or_assign(span.serial, Held{std::move(pin), span.end});
  return true;
}

}  // namespace pinbad::report
