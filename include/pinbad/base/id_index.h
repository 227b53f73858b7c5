#pragma once

#include <cstdint>
#include <memory_resource>
#include <utility>
#include <vector>

namespace pinbad {

inline constexpr std::uint32_t kNoId = ~std::uint32_t{0};

// A hash index over records that live elsewhere. Unlike abseil's sets it needs one cache line for a look-up, can say
// in advance which record that will touch, and shrinks.
class IdIndex {
 public:
  explicit IdIndex(std::pmr::memory_resource* memory) : slots_(kSlotsMin, memory) {}

  // The id with this hash for which matches(id) holds, or kNoId.
  template <typename Matches>
  [[nodiscard]] std::uint32_t find(std::uint32_t hash, Matches matches) const {
    for (std::size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const Slot slot = slots_[at];
      if (slot.id == kNoId || (slot.hash == hash && matches(slot.id))) return slot.id;
    }
  }

  // What find() most likely gives, without a branch on what the index holds.
  [[nodiscard]] std::uint32_t first_candidate(std::uint32_t hash) const {
    return slots_[(hash + (slots_[hash & mask_].hash == hash ? 0 : 1)) & mask_].id;
  }

  void prefetch(std::uint32_t hash) const { __builtin_prefetch(&slots_[hash & mask_]); }

  void insert(std::uint32_t hash, std::uint32_t id) {
    if (++size_ > size_max(slots_.size())) resize(slots_.size() * 2);
    place({hash, id});
  }

  // Requires that it is there.
  void erase(std::uint32_t hash, std::uint32_t id) {
    std::size_t hole = hash & mask_;
    while (slots_[hole].id != id) hole = (hole + 1) & mask_;
    // Later entries of the run move up, unless that would put them before their own place.
    for (std::size_t at = (hole + 1) & mask_; slots_[at].id != kNoId; at = (at + 1) & mask_) {
      if (((at - slots_[at].hash) & mask_) >= ((at - hole) & mask_)) slots_[std::exchange(hole, at)] = slots_[at];
    }
    slots_[hole] = {};
    if (--size_ < size_max(slots_.size() / 2) / 2 && slots_.size() > kSlotsMin) resize(slots_.size() / 2);
  }

 private:
  static constexpr std::size_t kSlotsMin = 64;

  // A small index is kept nearly empty: there a collision, as a wrongly guessed branch, is most of the cost.
  static std::size_t size_max(std::size_t slots) { return slots <= 4096 ? slots / 8 : slots / 8 * 5; }

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t id = kNoId;
  };

  void place(Slot slot) {
    std::size_t at = slot.hash & mask_;
    while (slots_[at].id != kNoId) at = (at + 1) & mask_;
    slots_[at] = slot;
  }

  void resize(std::size_t count) {
    mask_ = count - 1;
    for (const Slot slot : std::exchange(slots_, std::pmr::vector<Slot>(count, slots_.get_allocator()))) {
      if (slot.id != kNoId) place(slot);
    }
  }

  std::pmr::vector<Slot> slots_;
  std::size_t mask_ = kSlotsMin - 1;
  std::size_t size_ = 0;
};

}  // namespace pinbad
