#include "pinbad/base/memory.h"

#include <malloc.h>

#include <utility>

#include "pinbad/base/assert.h"

namespace pinbad {

bool MemoryBudget::try_take(std::size_t bytes, std::size_t reserve) {
  std::size_t used = used_;
  do {
    if (bytes > limit_ || used + bytes + reserve > limit_) return false;
  } while (!used_.compare_exchange_weak(used, used + bytes));
  if (whole_ == nullptr || whole_->try_take(bytes)) return true;
  used_ -= bytes;
  return false;
}

void MemoryBudget::take(std::size_t bytes) {
  used_ += bytes;
  if (whole_ != nullptr) whole_->take(bytes);
}

void MemoryBudget::give_back(std::size_t bytes) {
  PINBAD_ASSERT(bytes <= used_);
  used_ -= bytes;
  if (whole_ != nullptr) whole_->give_back(bytes);
}

void* MemoryBudget::do_allocate(std::size_t bytes, std::size_t alignment) {
  take(allocated_bytes(bytes));
  return std::pmr::new_delete_resource()->allocate(bytes, alignment);
}

void MemoryBudget::do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) {
  std::pmr::new_delete_resource()->deallocate(pointer, bytes, alignment);
  give_back(allocated_bytes(bytes));
}

bool MemoryLease::try_resize(std::size_t bytes, std::size_t reserve) {
  if (charge_for(bytes) <= charge_for(size_)) {
    resize(bytes);
  } else if (!budget_->try_take(charge_for(bytes) - charge_for(size_), reserve)) {
    return false;
  }
  size_ = bytes;
  return true;
}

void MemoryLease::resize(std::size_t bytes) {
  const std::size_t before = charge_for(std::exchange(size_, bytes));
  if (charge_for(bytes) > before) budget_->take(charge_for(bytes) - before);
  if (charge_for(bytes) < before) budget_->give_back(before - charge_for(bytes));
}

void MemoryLease::shrink(std::size_t by) {
  PINBAD_ASSERT(by <= size_);
  resize(size_ - by);
}

void MemoryLease::move_to(MemoryBudget& budget) {
  budget.take(charge_for(size_));
  std::exchange(budget_, &budget)->give_back(charge_for(size_));
}

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace pinbad
