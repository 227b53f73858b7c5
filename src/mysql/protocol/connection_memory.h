#pragma once

#include <atomic>
#include <cstddef>

namespace pinbad::mysql {

// Bounds what all clients together can make the server hold. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::size_t bytes) : bytes_(bytes) {}

  [[nodiscard]] std::size_t size() const { return bytes_; }
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  friend class MemoryLease;

  const std::size_t bytes_;
  std::atomic<std::size_t> used_ = 0;
};

// One holder's part of a budget. Greedy holders cannot shut out modest ones: a small lease is always granted, and large
// ones leave a quarter of the budget to the rest. Not thread-safe.
class MemoryLease {
 public:
  static constexpr std::size_t kFreeBytes = std::size_t{16} << 10U;
  static constexpr std::size_t kLargeBytes = std::size_t{1} << 20U;

  explicit MemoryLease(MemoryBudget& budget) : budget_(budget) {}
  MemoryLease(const MemoryLease&) = delete;
  MemoryLease& operator=(const MemoryLease&) = delete;
  ~MemoryLease() { shrink(bytes_); }

  [[nodiscard]] std::size_t size() const { return bytes_; }

  // False, with nothing changed, if the budget lacks the room.
  [[nodiscard]] bool grow(std::size_t by) {
    const std::size_t more = charge_for(bytes_ + by) - charge_for(bytes_);
    if (more > 0) {
      const std::size_t ceiling = bytes_ + by > kLargeBytes ? budget_.size() / 4 * 3 : budget_.size();
      std::size_t used = budget_.used_;
      do {
        if (used + more > ceiling) return false;
      } while (!budget_.used_.compare_exchange_weak(used, used + more));
    }
    bytes_ += by;
    return true;
  }

  void shrink(std::size_t by) {
    if (const std::size_t less = charge_for(bytes_) - charge_for(bytes_ - by); less > 0) budget_.used_ -= less;
    bytes_ -= by;
  }

 private:
  static std::size_t charge_for(std::size_t bytes) { return bytes > kFreeBytes ? bytes - kFreeBytes : 0; }

  MemoryBudget& budget_;
  std::size_t bytes_ = 0;
};

}  // namespace pinbad::mysql
