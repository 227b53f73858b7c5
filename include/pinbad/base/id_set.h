#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

namespace pinbad {

// Ids are grouped in pages of this many: one word of a bit set.
inline constexpr std::size_t kPageIds = 64;

// Calls visit(i) for each bit i that is set, in ascending order.
template <typename Visit>
void for_each_bit(std::span<const std::uint64_t> words, Visit visit) {
  for (std::size_t word = 0; word < words.size(); ++word) {
    for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
      visit(static_cast<std::uint32_t>(word * kPageIds + std::countr_zero(bits)));
    }
  }
}

// Hands out small ids, the lowest free one first. So the ids in use stay dense, and the pages that a flood of keys has
// filled become empty when it has passed.
class IdSet {
 public:
  explicit IdSet(std::pmr::memory_resource* memory) : used_(memory) {}

  [[nodiscard]] std::uint32_t allocate() {
    while (first_free_page_ < used_.size() && used_[first_free_page_] == ~std::uint64_t{0}) ++first_free_page_;
    if (first_free_page_ == used_.size()) used_.push_back(0);
    const int slot = std::countr_one(used_[first_free_page_]);
    used_[first_free_page_] |= std::uint64_t{1} << slot;
    ++size_;
    return static_cast<std::uint32_t>(first_free_page_ * kPageIds + slot);
  }

  // Returns whether the id's page is now empty.
  bool release(std::uint32_t id) {
    const std::size_t page = id / kPageIds;
    const bool is_empty = (used_[page] &= ~(std::uint64_t{1} << id % kPageIds)) == 0;
    --size_;
    while (!used_.empty() && used_.back() == 0) used_.pop_back();
    first_free_page_ = std::min({first_free_page_, page, used_.size()});
    return is_empty;
  }

  [[nodiscard]] std::span<const std::uint64_t> bits() const { return used_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::pmr::vector<std::uint64_t> used_;
  std::size_t first_free_page_ = 0;  // None before it has room.
  std::size_t size_ = 0;
};

}  // namespace pinbad
