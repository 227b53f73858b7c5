#pragma once

#include "pinbad/base/memory.h"

// How connections share the budget `connection_memory`, so that greedy ones cannot shut out modest ones.
namespace pinbad::mysql {

// The free bytes of each lease: enough for a login and for everyday statements, whatever others hold.
inline constexpr std::size_t kLeaseFreeBytes = 16 * kKiB;

// As MemoryLease::try_grow(), but a lease above 1 MiB must leave a quarter of the budget to the others.
[[nodiscard]] inline bool try_grow_fairly(MemoryLease& lease, std::size_t by) {
  return lease.try_grow(by, lease.size() + by > kMiB ? lease.budget().limit() / 4 : 0);
}

}  // namespace pinbad::mysql
