#pragma once

#include <memory>
#include <vector>

#include "pinbad/pool/record.h"

namespace pinbad::pool {

// A request with a heap of its own, which outlives the block that it came from.
class RequestCopy {
 public:
  // Reused between copies, so that each text or list of tags is copied once, however often it is named.
  class Scratch {
    friend RequestCopy;
    std::vector<Ref> new_refs_;  // By old Ref; 0 if not copied yet.
    std::vector<Ref> copied_;
    std::vector<std::byte> heap_;
  };

  // Lays heaps end to end in pages, which spares each an allocation. A page lasts as long as any copy that is in it.
  // Not thread-safe.
  class Arena {
   public:
    explicit Arena(std::size_t page_bytes = 0) : page_bytes_(page_bytes) {}

   private:
    friend RequestCopy;
    [[nodiscard]] std::shared_ptr<const std::byte> store(std::span<const std::byte> heap);

    std::size_t page_bytes_;
    std::shared_ptr<void> page_;
    std::span<std::byte> room_;
  };

  RequestCopy(const RequestRecord& record, Heap heap, Scratch& scratch, Arena* arena = nullptr);

  // A copy of `other`, which shares this one's heap. Requires that it has the same texts and tags, and no timer.
  [[nodiscard]] RequestCopy with_numbers_of(const RequestRecord& other) const {
    RequestCopy copy = *this;
    copy.record_.arrival = other.arrival;
    copy.record_.numbers = other.numbers;
    return copy;
  }

  void move_to(Arena& arena) { heap_ = arena.store({heap_.get(), bytes_}); }

  [[nodiscard]] const RequestRecord& record() const { return record_; }
  [[nodiscard]] Heap heap() const { return Heap(heap_.get()); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // hash_of() its script's name. Reading the name itself would wait for memory.
  [[nodiscard]] std::size_t script_hash() const { return script_hash_; }

  // The same in every run.
  [[nodiscard]] static std::size_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

 private:
  RequestRecord record_;
  std::uint32_t bytes_;
  std::size_t script_hash_;
  std::shared_ptr<const std::byte> heap_;
};

}  // namespace pinbad::pool
