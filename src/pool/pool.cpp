#include "pinbad/pool/pool.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <system_error>

#include "pinbad/base/assert.h"

namespace pinbad::pool {
namespace {

constexpr std::size_t kShardBlocksMin = 8;

// Null if the system refuses.
std::byte* map_memory(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<std::byte*>(memory);
}

std::uint64_t pins_in(std::uint64_t state) { return state % Block::kWithdrawn; }

Span span_of(Block& block, std::uint32_t begin, std::uint32_t end) {
  return {&block, block.serial, begin, end, block.arrival(begin).instant};
}

bool is_sealed_and_read(const Block& block) {
  return block.next != nullptr && block.read == block.published.load(std::memory_order_acquire);
}

}  // namespace

std::uint32_t Block::first_row_since(std::uint32_t begin, std::uint32_t end, Instant since) const {
  const auto rows = std::views::iota(begin, end);
  const auto found = std::ranges::partition_point(rows, [&](auto row) { return arrival(row).instant < since; });
  return begin + static_cast<std::uint32_t>(found - rows.begin());
}

std::expected<Pin, Pin::Refusal> Pin::of(const Span& span, MemoryBudget& memory, Overdraft overdraft) {
  std::uint64_t state = span.block->state;
  while (state - pins_in(state) == span.serial << Block::kSerialShift) {
    const std::size_t charge = pins_in(state) == 0 ? kBlockBytes : 0;
    if (charge > 0 && !memory.try_take(charge)) {
      if (overdraft == Overdraft::refuse) return std::unexpected(Refusal::no_memory);
      memory.take(charge);
    }
    if (span.block->state.compare_exchange_strong(state, state + 1)) return Pin(*span.block, memory);
    memory.give_back(charge);
  }
  return std::unexpected(Refusal::recycled);
}

Pin::~Pin() {
  if (block_ == nullptr) return;
  const std::uint64_t state = --block_->state;
  if (pins_in(state) > 0) return;
  if ((state & Block::kWithdrawn) != 0) {
    munmap(std::exchange(block_->data, nullptr), kBlockBytes);
    block_->state = Block::kVacant;
  }
  memory_->give_back(kBlockBytes);
}

void Pool::Queue::push(Block& block) {
  block.next = nullptr;
  (front == nullptr ? front : back->next) = &block;
  back = &block;
}

Block& Pool::Queue::pop() { return *std::exchange(front, front->next); }

Pool::Pool(const Options& options, Instant now)
    : requests_max_(options.requests_max),
      stock_blocks_(std::max(options.memory / kBlockBytes, options.shards * kShardBlocksMin)),
      ring_blocks_max_(stock_blocks_ - std::max<std::size_t>(2, stock_blocks_ / 16)),
      backlog_blocks_(std::clamp<std::size_t>(stock_blocks_ / 8, 1, 16)),
      wakeup_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      rings_(options.shards),
      complete_since_(now) {
  std::byte* memory = wakeup_ ? map_memory(stock_blocks_ * kBlockBytes) : nullptr;
  if (memory == nullptr) throw std::system_error(errno, std::system_category(), "cannot reserve pinba_pool_memory");
  madvise(memory, stock_blocks_ * kBlockBytes, MADV_HUGEPAGE);  // It spares ingest a page fault every few requests.
  for (std::size_t i = 0; i < stock_blocks_; ++i) blocks_.emplace_back().data = memory + i * kBlockBytes;
}

Pool::~Pool() {
  for (const Block& block : blocks_) {
    PINBAD_ASSERT(pins_in(block.state) == 0);
    if (block.data != nullptr) munmap(block.data, kBlockBytes);
  }
}

Usage Pool::usage() const {
  return {ring_blocks_ * kBlockBytes, stock_blocks_ * kBlockBytes, shown_requests_, unread_requests_};
}

Block* Pool::open_block(std::size_t shard, Moment now) {
  if (++opened_since_read_ == backlog_blocks_) wake_builder();
  const std::scoped_lock lock(mutex_);
  Block* block = take_block();
  if (block == nullptr) return nullptr;

  block->serial = next_serial_++;
  block->start = now;
  block->published.store(0, std::memory_order_relaxed);
  block->read = block->forgotten = 0;
  block->state = block->serial << Block::kSerialShift;
  rings_[shard].push(*block);
  ++ring_blocks_;
  return block;
}

void Pool::publish(Block& block, std::uint32_t rows) {
  unread_requests_ += rows - block.published.load(std::memory_order_relaxed);
  block.published.store(rows, std::memory_order_release);
}

// In order of preference: a block that no statement can want, one never used, and one that a statement may still want.
Block* Pool::take_block() {
  while (ring_blocks_ >= ring_blocks_max_ && evict_oldest()) {
  }
  const bool has_unwanted = retired_.front != nullptr && retired_.front->retired_at <= oldest_extent_;
  if (!has_unwanted && touched_blocks_ < stock_blocks_) return &blocks_[touched_blocks_++];
  return retired_.front != nullptr || evict_oldest() ? recycle(retired_.pop()) : nullptr;
}

// Gives `block`, or fresh memory in its place if it is pinned.
Block* Pool::recycle(Block& block) {
  if (pins_in(block.state.fetch_or(Block::kWithdrawn)) == 0) return &block;
  const auto is_vacant = [](const Block& each) { return each.state == Block::kVacant && each.data == nullptr; };
  const auto vacant = std::ranges::find_if(blocks_, is_vacant);
  Block& substitute = vacant != blocks_.end() ? *vacant : blocks_.emplace_back();
  substitute.data = map_memory(kBlockBytes);
  return substitute.data != nullptr ? &substitute : nullptr;
}

bool Pool::evict_oldest() {
  Queue* oldest = nullptr;
  for (Queue& ring : rings_) {
    if (ring.front == nullptr || !is_sealed_and_read(*ring.front)) continue;
    // A block ended when the next one began.
    if (oldest == nullptr || ring.front->next->serial < oldest->front->next->serial) oldest = &ring;
  }
  if (oldest != nullptr) evict(*oldest);
  return oldest != nullptr;
}

void Pool::evict(Queue& ring) {
  Block& block = ring.pop();
  forget(block, block.read);
  block.retired_at = oldest_extent_ + extents_.size();
  retired_.push(block);
  --ring_blocks_;
}

void Pool::forget(Block& block, std::uint32_t end) {
  if (end == block.forgotten) return;
  complete_since_ = std::max(complete_since_, block.arrival(end - 1).instant);
  shown_requests_ -= end - std::exchange(block.forgotten, end);
}

void Pool::wake_builder() const { eventfd_write(wakeup_.get(), 1); }

void Pool::wait(Duration timeout) const {
  pollfd wakeup{wakeup_.get(), POLLIN};
  eventfd_t count = 0;
  if (poll(&wakeup, 1, static_cast<int>(timeout / std::chrono::milliseconds(1))) > 0) eventfd_read(wakeup.fd, &count);
}

std::vector<Span> Pool::unread() {
  opened_since_read_ = 0;
  std::vector<Span> spans;
  const std::scoped_lock lock(mutex_);
  for (const Queue& ring : rings_) {
    for (Block* block = ring.front; block != nullptr; block = block->next) {
      const std::uint32_t published = block->published.load(std::memory_order_acquire);
      if (block->read < published) spans.push_back(span_of(*block, block->read, published));
    }
  }
  return spans;
}

void Pool::mark_read(std::span<const Span> spans) {
  const std::scoped_lock lock(mutex_);
  for (const Span& span : spans) {
    PINBAD_ASSERT(span.block->read == span.begin);
    span.block->read = span.end;
    shown_requests_ += span.end - span.begin;
    unread_requests_ -= span.end - span.begin;
  }
}

void Pool::trim(Instant cutoff) {
  const std::scoped_lock lock(mutex_);
  for (; !extents_.empty() && extents_.front().expired(); ++oldest_extent_) extents_.pop_front();
  for (Block* block = nullptr; (block = oldest_shown()) != nullptr;) {
    const Instant oldest = block->arrival(block->forgotten).instant;
    const auto first_since = [&](Instant since) {
      return block->first_row_since(block->forgotten, block->read, since);
    };
    if (oldest < cutoff) {
      forget(*block, first_since(cutoff));
    } else if (shown_requests_ > requests_max_) {
      // Only those that arrived together: another shard may have the next oldest.
      const std::uint64_t end = block->forgotten + (shown_requests_ - requests_max_);
      forget(*block, static_cast<std::uint32_t>(std::min<std::uint64_t>(end, first_since(oldest + Duration(1)))));
    } else {
      break;
    }
  }
}

// The block with the oldest row that shows. Retires those that have nothing more to show on the way.
Block* Pool::oldest_shown() {
  Block* oldest = nullptr;
  for (Queue& ring : rings_) {
    while (ring.front != nullptr && ring.front->forgotten == ring.front->read && is_sealed_and_read(*ring.front)) {
      evict(ring);
    }
    Block* block = ring.front;
    if (block == nullptr || block->forgotten == block->read) continue;
    if (oldest == nullptr || block->arrival(block->forgotten).instant < oldest->arrival(oldest->forgotten).instant) {
      oldest = block;
    }
  }
  return oldest;
}

std::shared_ptr<const Extent> Pool::extent() {
  const auto extent = std::make_shared<Extent>();
  extent->spans.reserve(ring_blocks_);
  {
    const std::scoped_lock lock(mutex_);
    extents_.push_back(extent);
    extent->request_count = shown_requests_;
    extent->complete_since = complete_since_;
    for (const Queue& ring : rings_) {
      for (Block* block = ring.front; block != nullptr; block = block->next) {
        if (block->forgotten == block->read) continue;
        extent->spans.push_back(span_of(*block, block->forgotten, block->read));
        const RequestRecord& last = block->request(block->read - 1);
        extent->timer_count += last.first_timer + last.timer_count - block->request(block->forgotten).first_timer;
      }
    }
  }
  std::ranges::sort(extent->spans, {}, &Span::serial);
  return extent;
}

}  // namespace pinbad::pool
