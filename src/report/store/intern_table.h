#pragma once

#include <cstdint>
#include <string_view>

#include "pinbad/base/hash.h"
#include "pinbad/base/id_index.h"
#include "report/store/page_store.h"

namespace pinbad::report {

// The texts that reports key on, as small integers. A text is freed with its last reference. Not thread-safe.
class InternTable {
 public:
  // Charges a share of `accounts.owner`.
  explicit InternTable(Accounts accounts);

  // The caller gets one reference. `text` must not be one of this table's own.
  [[nodiscard]] TextId intern(std::string_view text);

  [[nodiscard]] TextId find(std::string_view text) const { return find(text, hash_of(text)); }  // Or kNoId.

  void retain(TextId id) { ++entries_[id].references; }
  void release(TextId id) {
    if (--entries_[id].references == 0) erase(id);
  }

  // Valid until a text is added or freed.
  [[nodiscard]] std::string_view text(TextId id) const { return pages_[id / kPageIds].text(id); }

  [[nodiscard]] SharedPages<TextPage> share() { return pages_.share(); }
  [[nodiscard]] std::size_t size() const { return ids_.size() - 2; }  // Without kMissingText and kOtherText.
  [[nodiscard]] std::size_t bytes() const { return memory_.used(); }

 private:
  struct Entry {
    std::uint32_t hash = 0;
    std::uint32_t references = 0;
  };

  [[nodiscard]] static std::uint32_t hash_of(std::string_view text) {
    return static_cast<std::uint32_t>(TextHash{}(text));
  }
  [[nodiscard]] TextId find(std::string_view text, std::uint32_t hash) const {
    return index_.find(hash, [&](TextId candidate) { return this->text(candidate) == text; });
  }
  void erase(TextId id);
  void store(TextId id, std::string_view text);

  MemoryBudget memory_;
  IdSet ids_{&memory_};
  IdIndex index_{&memory_};
  std::pmr::vector<Entry> entries_{&memory_};
  PageStore<TextPage> pages_;
};

}  // namespace pinbad::report
