#pragma once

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

  RequestCopy(const RequestRecord& record, Heap heap, Scratch& scratch);

  [[nodiscard]] const RequestRecord& record() const { return record_; }
  [[nodiscard]] Heap heap() const { return Heap(heap_.data()); }
  [[nodiscard]] std::size_t bytes() const { return heap_.size(); }

 private:
  RequestRecord record_;
  std::vector<std::byte> heap_;
};

}  // namespace pinbad::pool
