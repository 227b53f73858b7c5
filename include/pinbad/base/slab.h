#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

namespace pinbad::report {

// Calls visit(i) for each bit i that is set, in ascending order.
template <typename Visit>
void for_each_bit(const std::vector<std::uint64_t>& words, Visit visit) {
  for (std::size_t word = 0; word < words.size(); ++word) {
    for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
      visit(static_cast<std::uint32_t>(word * 64 + std::countr_zero(bits)));
    }
  }
}

// Records of `stride` Ts each, under small ids, in pages that never move. The lowest free id is taken first and an
// empty page is freed, so the memory of a flood of keys comes back when it has passed.
template <typename T>
class Slab {
 public:
  explicit Slab(std::size_t stride = 1) : stride_(stride) {}

  // The record holds whatever it held before.
  [[nodiscard]] std::uint32_t allocate() {
    while (first_free_page_ < used_.size() && used_[first_free_page_] == ~std::uint64_t{0}) ++first_free_page_;
    const std::size_t page = first_free_page_;
    if (page == used_.size()) {
      used_.push_back(0);
      pages_.emplace_back();
    }
    if (used_[page] == 0) {
      pages_[page] = std::make_unique_for_overwrite<T[]>(kPageRecords * stride_);
      ++page_count_;
    }
    const int slot = std::countr_one(used_[page]);
    used_[page] |= std::uint64_t{1} << slot;
    ++size_;
    return static_cast<std::uint32_t>(page * kPageRecords + slot);
  }

  void release(std::uint32_t id) {
    const std::size_t page = id / kPageRecords;
    used_[page] &= ~(std::uint64_t{1} << id % kPageRecords);
    --size_;
    first_free_page_ = std::min(first_free_page_, page);
    if (used_[page] != 0) return;
    pages_[page].reset();
    --page_count_;
    while (!used_.empty() && used_.back() == 0) {
      used_.pop_back();
      pages_.pop_back();
    }
    first_free_page_ = std::min(first_free_page_, used_.size());
  }

  [[nodiscard]] T* operator[](std::uint32_t id) const {
    return &pages_[id / kPageRecords][id % kPageRecords * stride_];
  }

  template <typename Visit>
  void for_each_id(Visit visit) const {
    for_each_bit(used_, visit);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t id_limit() const { return used_.size() * kPageRecords; }
  [[nodiscard]] std::size_t record_bytes() const { return stride_ * sizeof(T); }
  [[nodiscard]] std::size_t bytes() const {
    return page_count_ * kPageRecords * record_bytes() + used_.capacity() * 16;
  }

 private:
  static constexpr std::size_t kPageRecords = 64;  // One word of `used_`.

  const std::size_t stride_;
  std::vector<std::unique_ptr<T[]>> pages_;
  std::vector<std::uint64_t> used_;
  std::size_t first_free_page_ = 0;  // None before it has room.
  std::size_t page_count_ = 0;
  std::size_t size_ = 0;
};

}  // namespace pinbad::report
