#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/base/descriptor.h"
#include "pinbad/pool/block.h"

namespace pinbad::pool {

struct Options {
  std::size_t shards = 1;
  std::size_t memory = 512 * kMiB;  // Raised to 8 blocks a shard if it is less.
  std::uint64_t requests_max = 1'000'000;
};

struct Usage {
  std::size_t bytes = 0;  // In blocks that hold requests.
  std::size_t bytes_max = 0;
  std::uint64_t requests = 0;
  std::uint64_t unread_requests = 0;
};

// The raw requests at one moment. While it lives, its blocks are the last to be recycled, but recycled they are: Pin
// each before reading it.
struct Extent {
  std::vector<Span> spans;  // By serial number, so each shard's are oldest first. None is empty.
  std::uint64_t request_count = 0;
  std::uint64_t timer_count = 0;
  Instant complete_since;  // Every request that has arrived since is here.
};

// Recent raw requests: a ring of blocks for each shard, drawn from one stock that is reserved at start and becomes
// resident as it is used. Each shard has one Writer, which takes the lock once per block, not per request. The builder
// follows all shards, and a block that it has not read is never recycled. Statements never take the lock: they get an
// Extent from the builder. Thread-safe.
class Pool {
 public:
  // Throws std::system_error if the memory cannot be reserved.
  Pool(const Options& options, Instant now);
  ~Pool();

  [[nodiscard]] std::size_t shard_count() const { return rings_.size(); }
  [[nodiscard]] Usage usage() const;  // Takes no lock.

  // For Writer. Gives the shard a new block to fill; null if all are unread.
  [[nodiscard]] Block* open_block(std::size_t shard, Moment now);
  void publish(Block& block, std::uint32_t rows);

  // Ends wait(), or makes the next one return at once. Never blocks.
  void wake_builder() const;

  // The rest is for the builder. It waits until there is a backlog, it is woken, or the time is up.
  void wait(Duration timeout) const;
  [[nodiscard]] bool has_backlog() const { return opened_since_read_ >= backlog_blocks_; }

  // The rows that it has not marked yet, each shard's oldest first. They need no Pin.
  [[nodiscard]] std::vector<Span> unread();
  void mark_read(std::span<const Span> spans);

  // Forgets the read rows that arrived before `cutoff` or are beyond the newest `requests_max`.
  void trim(Instant cutoff);

  // The rows that are read and not forgotten.
  [[nodiscard]] std::shared_ptr<const Extent> extent();

 private:
  // First in, first out, linked through Block::next.
  struct Queue {
    Block* front = nullptr;
    Block* back = nullptr;
    void push(Block& block);
    Block& pop();
  };

  [[nodiscard]] Block* take_block();
  [[nodiscard]] Block* recycle(Block& block);
  bool evict_oldest();
  void evict(Queue& ring);
  void forget(Block& block, std::uint32_t end);
  [[nodiscard]] Block* oldest_shown();

  const std::uint64_t requests_max_;
  const std::size_t stock_blocks_;
  const std::size_t ring_blocks_max_;  // The rest of the stock gives running statements time to finish.
  const std::size_t backlog_blocks_;
  const Descriptor wakeup_;
  std::atomic<std::uint64_t> unread_requests_ = 0;

  std::mutex mutex_;          // Guards everything below; the atomics may be read without it.
  std::deque<Block> blocks_;  // The stock, and then those that stand in for pinned ones.
  std::vector<Queue> rings_;
  Queue retired_;                   // Out of the rings, but intact until reused.
  std::size_t touched_blocks_ = 0;  // The rest of the stock has never been used, and is not resident.
  std::atomic<std::size_t> ring_blocks_ = 0;
  std::atomic<std::size_t> opened_since_read_ = 0;
  std::atomic<std::uint64_t> shown_requests_ = 0;
  std::uint64_t next_serial_ = 1;
  std::deque<std::weak_ptr<const Extent>> extents_;  // From the oldest that may be in use.
  std::uint64_t oldest_extent_ = 0;                  // The number of the first of them.
  Instant complete_since_;
};

}  // namespace pinbad::pool
