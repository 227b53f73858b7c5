#include "catalog/tables/raw/raw_scan.h"

#include <ranges>
#include <tuple>

#include "pinbad/sql/error.h"

namespace pinbad::catalog {
namespace {

// The block that an id is in; 0, which none has, if it is negative.
std::uint64_t serial_of(std::int64_t id, std::uint32_t per_block) {
  return id < 0 ? 0 : static_cast<std::uint64_t>(id) / per_block + 1;
}

// The indexes, first and past the last, that `ids` leaves of the block whose first id is `first_id`.
std::pair<std::uint32_t, std::uint32_t> indexes_within(const Bounds& ids, std::uint64_t first_id,
                                                       std::uint32_t per_block) {
  const auto index = [&](std::int64_t id) {
    return static_cast<std::uint32_t>(std::clamp<std::int64_t>(id - static_cast<std::int64_t>(first_id), 0, per_block));
  };
  return {index(ids.low), index(ids.high + 1)};
}

sql::Error refusal(pool::Pin::Refusal why) {
  if (why == pool::Pin::Refusal::no_memory) {
    return {sql::ErrorCode::out_of_memory,
            "Out of memory: running statements need more than query_memory, in which each block of raw requests that "
            "they are reading counts as 256 KiB"};
  }
  return {sql::ErrorCode::interrupted,
          "New requests have overwritten raw rows that this query still needed; make it quicker, read its "
          "result sooner, or raise pinba_pool_memory"};
}

}  // namespace

void RawScan::start(const RawBounds& bounds) {
  ++starts_;
  bounds_ = bounds;
  const std::uint64_t first = std::max(serial_of(bounds.request_id.low, pool::kBlockRequestsMax),
                                       serial_of(bounds.timer_id.low, pool::kBlockTimersMax));
  const std::uint64_t last = std::min(serial_of(bounds.request_id.high, pool::kBlockRequestsMax),
                                      serial_of(bounds.timer_id.high, pool::kBlockTimersMax));
  if (pinned_ != nullptr && first == pinned_->serial && last == first) {
    ahead_ = {pinned_, 1};  // A join mostly asks for the neighbour of its last row.
  } else {
    const auto begin = std::ranges::lower_bound(spans_, first, {}, &pool::Span::serial);
    ahead_ = {begin, std::ranges::upper_bound(begin, spans_.end(), last, {}, &pool::Span::serial)};
  }
  next_row_ = end_row_ = next_timer_ = end_timer_ = 0;
  tags_ = {};
  next_tag_ = 0;
}

std::uint32_t RawScan::next_requests(std::size_t count_max) {
  if (!next_request()) return 0;
  const auto more = static_cast<std::uint32_t>(std::min<std::size_t>(count_max - 1, end_row_ - next_row_));
  next_row_ += more;
  // The next run is fetched while this one is worked on. The processor would not do that by itself past a page's end.
  for (std::uint32_t row = next_row_; row < std::min(next_row_ + more, end_row_); ++row)
    __builtin_prefetch(&pinned_->block->request(row));
  return 1 + more;
}

void RawScan::prefetch_texts(pool::Ref pool::RequestRecord::* text, std::uint32_t count) const {
  for (std::uint32_t row = next_row_; row < std::min(next_row_ + count, end_row_); ++row)
    __builtin_prefetch(pinned_->block->data + pinned_->block->request(row).*text * pool::kHeapUnit);
}

bool RawScan::enter_next_block() {
  const bool stays = ahead_.empty() ? starts_ > 1 : pinned_ == &ahead_.front();  // A join will be back for more.
  if (!stays) {
    pin_ = {};
    pinned_ = nullptr;
  }
  if (ahead_.empty()) return false;
  const pool::Span& span = ahead_.front();
  ahead_ = ahead_.subspan(1);
  if (!stays) {
    auto pin = pool::Pin::of(span, pin_memory_);
    if (!pin) throw refusal(pin.error());
    pin_ = std::move(*pin);
    pinned_ = &span;
    heap_ = span.block->heap();
  }

  std::tie(next_row_, end_row_) =
      indexes_within(bounds_.request_id, pool::request_id(span.serial, 0), pool::kBlockRequestsMax);
  next_row_ = std::clamp(next_row_, span.begin, span.end);
  end_row_ = std::clamp(end_row_, next_row_, span.end);
  const auto first_row_without = [&](auto holds) {
    const auto rows = std::views::iota(next_row_, end_row_);
    return next_row_ + static_cast<std::uint32_t>(std::ranges::partition_point(rows, holds) - rows.begin());
  };

  block_timers_ = indexes_within(bounds_.timer_id, pool::timer_id(span.serial, 0), pool::kBlockTimersMax);
  if (!bounds_.timer_id.is_open()) {
    const auto request = [&](std::uint32_t row) -> auto& { return span.block->request(row); };
    next_row_ = first_row_without([&](auto row) {
      return std::uint32_t{request(row).first_timer} + request(row).timer_count <= block_timers_.first;
    });
    const std::uint32_t limit = end_row_;
    for (end_row_ = next_row_; end_row_ < limit && request(end_row_).first_timer < block_timers_.second;) ++end_row_;
  }
  if (!bounds_.time.is_open()) {
    const auto micros = [&](std::uint32_t row) { return span.block->arrival(row).wall.time_since_epoch().count(); };
    next_row_ = first_row_without([&](auto row) { return micros(row) < bounds_.time.low; });
    end_row_ = first_row_without([&](auto row) { return micros(row) <= bounds_.time.high; });
  }
  return true;
}

}  // namespace pinbad::catalog
