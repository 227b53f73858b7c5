#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <new>
#include <utility>

#include "pinbad/pool/record.h"

namespace pinbad::report {

// Remembers a number for each text or list of tags in one block, so that work on it is done once per block and not per
// request.
class RefMemo {
 public:
  RefMemo() {
    if (!entries_) throw std::bad_alloc();
  }

  // Forgets everything, in constant time.
  void clear() {
    if (++generation_ != 0) return;
    std::fill_n(entries_.get(), kRefCount, Entry{});
    generation_ = 1;
  }

  template <typename Compute>
  std::uint32_t& get(pool::Ref ref, Compute compute) {
    Entry& entry = entries_[ref];
    if (entry.generation != generation_) [[unlikely]] {
      entry = {generation_, compute()};
    }
    return entry.value;
  }

  // Returns whether it is new.
  bool insert(pool::Ref ref) { return std::exchange(entries_[ref].generation, generation_) != generation_; }

 private:
  struct Entry {
    std::uint32_t generation = 0;
    std::uint32_t value = 0;
  };

  static constexpr std::size_t kRefCount = std::numeric_limits<pool::Ref>::max() + 1;

  // calloc() leaves untouched what is never used, which is nearly all on a quiet site.
  std::unique_ptr<Entry[], decltype(&std::free)> entries_{static_cast<Entry*>(std::calloc(kRefCount, sizeof(Entry))),
                                                          &std::free};
  std::uint32_t generation_ = 1;
};

}  // namespace pinbad::report
