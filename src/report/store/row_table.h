#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "pinbad/base/hash.h"
#include "pinbad/report/snapshot.h"
#include "report/store/intern_table.h"

namespace pinbad::report {

// A report's rows: their keys, and the running totals of the additive measures over all the chunks that the report
// holds. Totals are integers, so taking a chunk away undoes adding it exactly, and a row ends with its last event.
// A timeline is read step by step, so its rows have only the total of their count. Not thread-safe.
class RowTable {
 public:
  // What the report notes on each row. It lies beside the keys, since finding a row needs both. Readers never look at
  // it, so it is written even in a page that they share.
  struct Marks {
    std::uint32_t cell = kNoId;  // In the tally. A row that has one does not end.
    std::uint32_t slice = 0;     // The number of the last slice that had it.
  };
  static_assert(sizeof(Marks) == kMarkWords * sizeof(KeyPage::value_type));

  // `spec` and `texts` must outlive it.
  RowTable(const ReportSpec& spec, InternTable& texts, Accounts accounts);
  RowTable(const RowTable&) = delete;
  RowTable& operator=(const RowTable&) = delete;
  ~RowTable();

  // Of the keys that key_of() gives for each of `parts`.
  template <typename Parts, typename KeyOf = std::identity>
  [[nodiscard]] static std::uint32_t hash_of(const Parts& parts, KeyOf key_of = {}) {
    std::uint64_t hash = 0;
#pragma GCC unroll 5
    for (const auto& part : parts) hash = std::rotl((hash ^ key_of(part)) * kHashMultiplier, 32);
    return static_cast<std::uint32_t>(hash);
  }

  template <typename Parts, typename KeyOf>
  [[nodiscard]] static bool has_keys(const TextId* keys, const Parts& parts, KeyOf key_of) {
#pragma GCC unroll 5
    for (const auto& part : parts) {
      if (*keys++ != key_of(part)) return false;
    }
    return true;
  }

  // The row with those keys and its cell; either may be kNoId.
  template <typename Parts, typename KeyOf = std::identity>
  [[nodiscard]] std::pair<RowId, std::uint32_t> find(std::uint32_t hash, const Parts& parts, KeyOf key_of = {}) const {
    std::uint32_t cell = kNoId;
    const RowId row = index_.find(hash, [&](RowId candidate) {
      const std::uint32_t* const first = words(candidate, parts.size());
      if (!has_keys(first + kMarkWords, parts, key_of)) return false;
      cell = reinterpret_cast<const Marks*>(first)->cell;
      return true;
    });
    return {row, cell};
  }

  // A look-up misses the cache twice, in the index and in the row: these start each fetch some events ahead.
  [[nodiscard]] bool is_large() const { return size() > 512; }
  void prefetch_slot(std::uint32_t hash) const { index_.prefetch(hash); }
  void prefetch_row(std::uint32_t hash, std::size_t key_count) const {
    if (const RowId row = index_.first_candidate(hash); row != kNoId) {
      __builtin_prefetch(words(row, key_count));
      __builtin_prefetch(words(row, key_count) + kMarkWords + key_count - 1);
    }
  }

  // The row with these keys. A new one must get a count or a cell before anything is subtracted.
  [[nodiscard]] RowId find_or_insert(std::span<const TextId> keys);

  // The same, for keys that no row has. The caller must keep their texts alive until settle_texts().
  [[nodiscard]] RowId insert(std::span<const TextId> keys);

  // Takes the references of the rows that have begun, and gives up those of the ones that have ended. In a flood of
  // names, locking the intern table for each row would be a twentieth of the cost.
  void settle_texts();

  [[nodiscard]] RowId other();  // The row whose keys are all kOtherText.

  // `amounts` has one for each measure.
  template <typename Unsigned>
  void add(RowId row, std::span<const Unsigned> amounts);
  void subtract(RowId row, std::span<const Amount> amounts);
  void subtract(const Chunk& chunk);

  [[nodiscard]] Marks& marks(RowId row) { return *reinterpret_cast<Marks*>(words(row)); }
  [[nodiscard]] std::span<const TextId> keys(RowId row) const { return {words(row) + kMarkWords, key_count_}; }
  [[nodiscard]] Amount total(std::size_t measure) const { return totals_[measure]; }

  template <typename Visit>
  void for_each(Visit visit) const {
    for_each_bit(ids_.bits(), visit);
  }

  // Fills in the snapshot's rows, keys and totals, but not its texts.
  void share(Snapshot& snapshot);

  [[nodiscard]] std::size_t size() const { return ids_.size(); }
  [[nodiscard]] std::size_t page_count() const { return ids_.bits().size(); }
  [[nodiscard]] std::size_t key_text_bytes() const { return key_text_bytes_; }  // Shared with other reports.

 private:
  // A caller that knows the number of keys at compile time passes it.
  [[nodiscard]] std::uint32_t* words(RowId row, std::size_t key_count) const {
    return key_words_[row / kPageIds] + row % kPageIds * (kMarkWords + key_count);
  }
  [[nodiscard]] std::uint32_t* words(RowId row) const { return words(row, key_count_); }
  [[nodiscard]] std::uint64_t* edit_totals(RowId row) {
    return total_pages_.edit_numbers(row / kPageIds, kPageIds * totals_.size()) + row % kPageIds * totals_.size();
  }
  void carry(RowId row, std::size_t measure, std::uint64_t amount);
  void take_away(RowId row, std::span<const Amount> amounts);  // As subtract(), but leaves the texts unsettled.
  void erase(RowId row);
  void note_keys(RowId row, std::pmr::vector<TextId>& unsettled);

  InternTable& texts_;
  const std::uint32_t key_count_;
  std::vector<std::size_t> additive_;  // The measures that have totals.
  IdSet ids_;
  IdIndex index_;
  PageStore<KeyPage> key_pages_;
  std::pmr::vector<std::uint32_t*> key_words_;  // Of each of those, which spares every event three loads.
  std::pmr::vector<TextId> begun_keys_;
  std::pmr::vector<TextId> ended_keys_;
  PageStore<TotalPage> total_pages_;
  Carries carries_;
  std::vector<Amount> totals_;
  std::size_t key_text_bytes_ = 0;
};

template <typename Unsigned>
void RowTable::add(RowId row, std::span<const Unsigned> amounts) {
  std::uint64_t* low = edit_totals(row);
  Amount* const totals = totals_.data();
  for (const std::size_t i : additive_) {
    const Unsigned amount = amounts[i];
    totals[i] += amount;
    if (const std::uint64_t before = low[i]; __builtin_add_overflow(before, amount, &low[i])) [[unlikely]] {
      carry(row, i, static_cast<std::uint64_t>((Amount{before} + amount) >> 64U));
    }
  }
}

}  // namespace pinbad::report
