#pragma once

#include <algorithm>
#include <cstddef>

#include "sql/context.h"

namespace pinbad::sql {

// What one session's variables take of query_memory. They outlast statements, so all sessions together get only a
// share of it, and idle ones cannot starve queries. The few that drivers set are free. Not thread-safe.
class VariableLease {
 public:
  VariableLease(MemoryBudget& whole, MemoryBudget& share) : whole_(whole), share_(share) {}
  VariableLease(const VariableLease&) = delete;
  VariableLease& operator=(const VariableLease&) = delete;
  ~VariableLease() { give_back(taken_); }

  // False, with nothing changed, if there is no room.
  [[nodiscard]] bool resize(std::size_t bytes) {
    const std::size_t wanted = bytes - std::min(bytes, kFreeBytes);
    if (wanted <= taken_) {
      give_back(taken_ - wanted);
      return true;
    }
    if (!share_.try_take(wanted - taken_)) return false;
    if (!whole_.try_take(wanted - taken_)) {
      share_.give_back(wanted - taken_);
      return false;
    }
    taken_ = wanted;
    return true;
  }

 private:
  static constexpr std::size_t kFreeBytes = std::size_t{8} << 10U;

  void give_back(std::size_t bytes) {
    whole_.give_back(bytes);
    share_.give_back(bytes);
    taken_ -= bytes;
  }

  MemoryBudget& whole_;
  MemoryBudget& share_;
  std::size_t taken_ = 0;
};

}  // namespace pinbad::sql
