#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory_resource>

// How memory is accounted for. Whatever a sender, a client or a definition can grow is charged to a MemoryBudget before
// it is allocated. There is one budget for each memory setting, and a budget may be a share of another. A holder
// charges through a MemoryLease, which gives everything back when it ends, so a charge cannot leak.
//
// A holder that can refuse (a statement, a connection, a definition) uses try_grow() and fails with the reason. One
// that cannot (a report, which must count) first makes room, by giving up something else, and then uses grow().
namespace pinbad {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

// What malloc takes for a request of `bytes`.
[[nodiscard]] constexpr std::size_t allocated_bytes(std::size_t bytes) {
  return std::max<std::size_t>(32, (bytes + 8 + 15) / 16 * 16);
}

// A limit, and how much of it is taken. As a memory resource it charges each allocation, and never refuses.
// Thread-safe and lock-free. Must outlive all that is charged to it.
class MemoryBudget final : public std::pmr::memory_resource {
 public:
  // What is charged to a share is charged to its `whole` too.
  explicit MemoryBudget(std::size_t limit, MemoryBudget* whole = nullptr) : limit_(limit), whole_(whole) {}

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t used() const { return used_; }

  // False, with nothing taken, unless this budget and its whole have the room, and `reserve` of this one stays free.
  [[nodiscard]] bool try_take(std::size_t bytes, std::size_t reserve = 0);
  void take(std::size_t bytes);  // Even past the limit.
  void give_back(std::size_t bytes);

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  const std::size_t limit_;
  MemoryBudget* const whole_;
  std::atomic<std::size_t> used_ = 0;
};

// One holder's part of a budget. Not thread-safe.
class MemoryLease {
 public:
  // The first `free_bytes` are not charged, so that greedy holders cannot shut out a modest one.
  explicit MemoryLease(MemoryBudget& budget, std::size_t free_bytes = 0) : budget_(&budget), free_bytes_(free_bytes) {}
  MemoryLease(const MemoryLease&) = delete;
  MemoryLease& operator=(const MemoryLease&) = delete;
  ~MemoryLease() { resize(0); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const MemoryBudget& budget() const { return *budget_; }

  // False, with nothing changed, if the budget lacks the room; see MemoryBudget::try_take(). Shrinking never fails.
  [[nodiscard]] bool try_resize(std::size_t bytes, std::size_t reserve = 0);
  [[nodiscard]] bool try_grow(std::size_t by, std::size_t reserve = 0) { return try_resize(size_ + by, reserve); }
  void resize(std::size_t bytes);  // Even past the limit.
  void grow(std::size_t by) { resize(size_ + by); }
  void shrink(std::size_t by);

  // Charges `budget` from now on, even past its limit.
  void move_to(MemoryBudget& budget);

 private:
  [[nodiscard]] std::size_t charge_for(std::size_t bytes) const { return bytes - std::min(bytes, free_bytes_); }

  MemoryBudget* budget_;
  const std::size_t free_bytes_;
  std::size_t size_ = 0;
};

// Gives the system back what malloc keeps for later, which after a burst would look like a leak. Takes milliseconds.
void return_free_memory();

}  // namespace pinbad
