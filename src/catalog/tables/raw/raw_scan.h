#pragma once

#include <cstdint>
#include <span>

#include "catalog/tables/bounds.h"
#include "pinbad/pool/pool.h"

namespace pinbad::catalog {

// What a raw table has a row for.
enum class RawLevel : std::uint8_t { request, timer, timer_tag };

struct RawBounds {
  Bounds request_id;
  Bounds timer_id;
  Bounds time;  // Microseconds of Unix time.
};

// One request of a pinned block.
struct RawRequest {
  const pool::Block* block;
  std::uint64_t serial;
  std::uint32_t row;

  [[nodiscard]] pool::Heap heap() const { return block->heap(); }
  [[nodiscard]] const pool::RequestRecord& request() const { return block->request(row); }
  [[nodiscard]] static const pool::TimerRecord* timer() { return nullptr; }
  [[nodiscard]] std::uint64_t request_id() const { return pool::request_id(serial, row); }
  [[nodiscard]] WallTime arrival() const { return block->arrival(row).wall; }
};

// Walks an extent of the pool in the order of ids. It pins only the block that it is in.
class RawScan {
 public:
  RawScan(const pool::Extent& extent, RawLevel level, MemoryBudget& pin_memory)
      : spans_(extent.spans), level_(level), pin_memory_(pin_memory) {}

  // Rows outside the bounds cost nothing, though some next to them may still come.
  void start(const RawBounds& bounds);

  // Throws sql::Error if the pool has had to reuse a block that was still to come, or query_memory has no room
  // for the pin.
  [[nodiscard]] bool next() {
    if (level_ == RawLevel::request) return next_request();
    if (level_ == RawLevel::timer) return next_timer();
    while (next_tag_ == tags_.size()) {
      if (!next_timer()) return false;
      tags_ = heap().tags(*timer());
      next_tag_ = 0;
    }
    ++next_tag_;
    return true;
  }

  // Moves over up to `count_max` requests of one block, and returns how many. Throws as next() does.
  [[nodiscard]] std::uint32_t next_requests(std::size_t count_max);
  // Fetches one text of each of the next `count` requests into the cache.
  void prefetch_texts(pool::Ref pool::RequestRecord::* text, std::uint32_t count) const;
  [[nodiscard]] RawRequest first_of_last(std::uint32_t count) const {
    return {pinned_->block, serial(), next_row_ - count};
  }

  [[nodiscard]] std::uint64_t serial() const { return pinned_->serial; }
  [[nodiscard]] pool::Heap heap() const { return heap_; }
  [[nodiscard]] const pool::RequestRecord& request() const { return *request_; }
  [[nodiscard]] const pool::TimerRecord* timer() const { return timer_; }  // Null in a table of requests.
  [[nodiscard]] pool::Tag tag() const { return tags_[next_tag_ - 1]; }
  [[nodiscard]] std::uint64_t request_id() const { return pool::request_id(serial(), next_row_ - 1); }
  [[nodiscard]] std::uint64_t timer_id() const { return pool::timer_id(serial(), next_timer_ - 1); }
  [[nodiscard]] WallTime arrival() const { return pinned_->block->arrival(next_row_ - 1).wall; }

 private:
  [[nodiscard]] bool next_request() {
    while (next_row_ >= end_row_) {
      if (!enter_next_block()) return false;
    }
    request_ = &pinned_->block->request(next_row_++);
    return true;
  }

  [[nodiscard]] bool next_timer() {
    while (next_timer_ >= end_timer_) {
      if (!next_request()) return false;
      next_timer_ = std::max<std::uint32_t>(request_->first_timer, block_timers_.first);
      end_timer_ = std::min<std::uint32_t>(request_->first_timer + request_->timer_count, block_timers_.second);
    }
    timer_ = &heap_.timers(*request_)[next_timer_++ - request_->first_timer];
    return true;
  }

  [[nodiscard]] bool enter_next_block();

  const std::span<const pool::Span> spans_;
  const RawLevel level_;
  MemoryBudget& pin_memory_;
  std::size_t starts_ = 0;
  RawBounds bounds_;
  std::span<const pool::Span> ahead_;

  const pool::Span* pinned_ = nullptr;
  pool::Pin pin_;
  pool::Heap heap_;
  std::pair<std::uint32_t, std::uint32_t> block_timers_;  // The indexes within the bounds.
  std::uint32_t next_row_ = 0;
  std::uint32_t end_row_ = 0;
  const pool::RequestRecord* request_ = nullptr;
  const pool::TimerRecord* timer_ = nullptr;
  std::uint32_t next_timer_ = 0;  // Indexes in the block.
  std::uint32_t end_timer_ = 0;
  std::span<const pool::Tag> tags_;
  std::size_t next_tag_ = 0;
};

}  // namespace pinbad::catalog
