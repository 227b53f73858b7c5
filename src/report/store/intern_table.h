#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "pinbad/base/hash.h"
#include "pinbad/base/id_index.h"
#include "report/store/page_store.h"

namespace pinbad::report {

// The texts that reports key on, as small integers. A text is freed with its last reference. Thread-safe.
class InternTable {
 public:
  // Charges a share of `accounts.owner`.
  explicit InternTable(Accounts accounts);

  [[nodiscard]] TextId intern(std::string_view text);      // The caller gets one reference.
  [[nodiscard]] TextId find(std::string_view text) const;  // Or kNoId.
  [[nodiscard]] std::string text(TextId id) const;

  // These take or give up one reference to each, and return the bytes of their texts.
  std::size_t retain(std::span<const TextId> ids);
  std::size_t release(std::span<const TextId> ids);

  [[nodiscard]] SharedPages<TextPage> share();
  [[nodiscard]] std::size_t size() const;  // Without kMissingText and kOtherText.
  [[nodiscard]] std::size_t bytes() const { return memory_.used(); }

 private:
  struct Entry {
    std::uint32_t hash = 0;
    std::uint32_t references = 0;
    std::uint32_t size = 0;  // Its page knows too, but every new row asks.
  };

  [[nodiscard]] static std::uint32_t hash_of(std::string_view text) {
    return static_cast<std::uint32_t>(TextHash{}(text));
  }
  [[nodiscard]] TextId find(std::string_view text, std::uint32_t hash) const {
    return index_.find(hash, [&](TextId candidate) { return stored(candidate) == text; });
  }
  [[nodiscard]] std::string_view stored(TextId id) const { return pages_[id / kPageIds].text(id); }
  void erase(TextId id);
  void store(TextId id, std::string_view text);

  MemoryBudget memory_;
  mutable std::mutex mutex_;  // Guards all that follows.
  IdSet ids_{&memory_};
  IdIndex index_{&memory_};
  std::pmr::vector<Entry> entries_{&memory_};
  PageStore<TextPage> pages_;
};

}  // namespace pinbad::report
