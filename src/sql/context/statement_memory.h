#pragma once

#include <cstddef>
#include <memory_resource>
#include <optional>

#include <absl/container/flat_hash_set.h>

#include "pinbad/base/memory.h"

namespace pinbad::sql {

// One statement's lease on a budget, and the allocator for all that grows with its data. Not thread-safe.
//
// What is given back to the budget goes to the next statement, so it must really be free. malloc cannot promise that:
// it keeps the holes between other allocations, and the process outgrows the budget. So only the first
// kHeapBytesMax come from malloc, which is quickest for the usual small statement. The rest is in pages of the
// statement's own, which are charged whole and go back to the system as soon as they are uncharged.
class StatementMemory : public std::pmr::memory_resource {
 public:
  static constexpr std::size_t kHeapBytesMax = 256 * kKiB;

  // A view's filter is no statement: it has no bytes free of charge, and its error does not name query_memory.
  StatementMemory(MemoryBudget& budget, bool is_filter);

  void take(std::size_t bytes);  // Throws Error if the budget lacks the room.
  void release(std::size_t bytes) { lease_.shrink(bytes); }

  // Lets it grow by `bytes` from now on, even if the budget is full.
  void allow_overdraft(std::size_t bytes) { overdraft_end_ = lease_.size() + bytes; }

 private:
  struct Pages final : std::pmr::memory_resource {
    explicit Pages(StatementMemory& owner) : account(owner) {}
    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

    StatementMemory& account;
    bool may_refuse = true;
  };

  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  MemoryLease lease_;
  bool is_filter_;
  std::size_t overdraft_end_ = 0;
  absl::flat_hash_set<void*> on_heap_;
  std::size_t heap_bytes_ = 0;
  Pages pages_{*this};
  std::optional<std::pmr::unsynchronized_pool_resource> small_blocks_;  // Shares pages among allocations below a page.
};

}  // namespace pinbad::sql
