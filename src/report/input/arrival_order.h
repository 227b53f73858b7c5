#pragma once

#include <queue>
#include <span>
#include <tuple>
#include <vector>

#include "pinbad/pool/block.h"

namespace pinbad::report {

// Interleaves the rows of spans, from any shards, by time of arrival.
class ArrivalOrder {
 public:
  void add(std::span<const pool::Span> spans) {
    for (const pool::Span& span : spans) spans_.push(span);
  }

  [[nodiscard]] bool empty() const { return spans_.empty(); }

  // The span whose first row is next. Requires !empty().
  [[nodiscard]] const pool::Span& front() const { return spans_.top(); }

  // Takes the first rows of front() that arrived together, but no more once they have `timers_max` timers. Its block
  // must be readable.
  [[nodiscard]] pool::Span take(std::size_t timers_max);

 private:
  struct IsLater {
    bool operator()(const pool::Span& a, const pool::Span& b) const {
      return std::tie(a.arrival, a.serial, a.begin) > std::tie(b.arrival, b.serial, b.begin);
    }
  };

  std::priority_queue<pool::Span, std::vector<pool::Span>, IsLater> spans_;
};

}  // namespace pinbad::report
