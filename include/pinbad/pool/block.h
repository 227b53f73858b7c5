#pragma once

#include <atomic>
#include <cstdint>
#include <expected>
#include <utility>

#include "pinbad/base/clock.h"
#include "pinbad/base/memory.h"
#include "pinbad/pool/record.h"

namespace pinbad::pool {

// Large enough for the fullest datagram, and as large as a Ref can reach.
inline constexpr std::size_t kBlockBytes = 256 * 1024;
inline constexpr std::uint32_t kBlockRequestsMax = 4096;
inline constexpr std::uint32_t kBlockTimersMax = 16384;  // More than fit.

// Ids say where a row is, so they are found without a search, and are never reused.
[[nodiscard]] constexpr std::uint64_t request_id(std::uint64_t serial, std::uint32_t row) {
  return (serial - 1) * kBlockRequestsMax + row;
}
[[nodiscard]] constexpr std::uint64_t timer_id(std::uint64_t serial, std::uint32_t index) {
  return (serial - 1) * kBlockTimersMax + index;
}

// A self-contained piece of the pool, recycled whole: request records grow from its front, and their timers, tags and
// texts from its back. One thread appends; published rows never change, so readers need no lock.
struct alignas(64) Block {
  static constexpr std::uint64_t kVacant = 0;  // The state of a block that is not in use.
  static constexpr std::uint64_t kWithdrawn = 1U << 23U;
  static constexpr unsigned kSerialShift = 24;

  std::byte* data = nullptr;
  std::uint64_t serial = 0;  // From 1, and never reused.
  Moment start;
  std::atomic<std::uint32_t> published = 0;
  std::atomic<std::uint64_t> state = kVacant;  // serial << kSerialShift | kWithdrawn | pins; see Pin.

  // Guarded by the pool's mutex.
  std::uint32_t read = 0;        // Rows that the builder has counted.
  std::uint32_t forgotten = 0;   // Rows at the front that no longer show.
  std::uint64_t retired_at = 0;  // The number of the first extent that does not have it.
  Block* next = nullptr;

  [[nodiscard]] const RequestRecord& request(std::uint32_t row) const {
    return reinterpret_cast<const RequestRecord*>(data)[row];
  }
  [[nodiscard]] Heap heap() const { return Heap(data); }
  [[nodiscard]] Moment arrival(std::uint32_t row) const {
    const Duration offset(request(row).arrival);
    return {start.instant + offset, start.wall + offset};
  }

  // The first of the rows `begin` to `end` that did not arrive before `since`; `end` if there is none.
  [[nodiscard]] std::uint32_t first_row_since(std::uint32_t begin, std::uint32_t end, Instant since) const;

  // How much of the heap the first `rows` take, but for the tags of the last one's timers.
  [[nodiscard]] std::size_t heap_bytes(std::uint32_t rows) const {
    return rows == 0 ? 0 : kBlockBytes - request(rows - 1).timers * kHeapUnit;
  }
};

// Rows `begin` to `end` of a block, for as long as the block has this serial number.
struct Span {
  Block* block = nullptr;
  std::uint64_t serial = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  Instant arrival;  // Of row `begin`, so that spans can be ordered without a Pin.
};

// Keeps a block's memory intact while it is read, without a lock and at no cost to ingest.
//
// A block's serial number, its count of pins and its `withdrawn` flag are one atomic word, so each race has one winner:
// - A pin is added only while the word has the wanted serial number and no flag.
// - To reuse a block, ingest sets the flag. If there were no pins, the block is ingest's. Otherwise ingest leaves it to
//   its readers and maps fresh memory in its place; the last of them unmaps it and marks it vacant.
// - A block that has any pins is charged once to `memory`, by the first, and refunded by the last. So what readers keep
//   beside the pool is paid for before it exists. All pins of one pool must name the same budget.
class Pin {
 public:
  enum class Refusal : std::uint8_t { recycled, no_memory };
  enum class Overdraft : bool { refuse, allow };

  Pin() = default;
  [[nodiscard]] static std::expected<Pin, Refusal> of(const Span& span, MemoryBudget& memory,
                                                      Overdraft overdraft = Overdraft::refuse);
  Pin(Pin&& other) noexcept : block_(std::exchange(other.block_, nullptr)), memory_(other.memory_) {}
  Pin& operator=(Pin&& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(memory_, other.memory_);
    return *this;
  }
  ~Pin();

 private:
  Pin(Block& block, MemoryBudget& memory) : block_(&block), memory_(&memory) {}

  Block* block_ = nullptr;
  MemoryBudget* memory_ = nullptr;
};

}  // namespace pinbad::pool
