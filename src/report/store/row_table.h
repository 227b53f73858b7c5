#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "pinbad/base/id_index.h"
#include "pinbad/base/slab.h"
#include "pinbad/report/chunk.h"
#include "report/input/dictionary.h"

namespace pinbad::report {

// A report's rows: their keys, and their sums over all the chunks that the report holds. Sums are integers, so taking
// a chunk away undoes adding it exactly, and a row ends with its last event. Not thread-safe.
class RowTable {
 public:
  // What the report notes on each row.
  struct Marks {
    std::uint32_t cell = kNoId;  // In the tally. A row that has one does not end.
    std::uint32_t slice = 0;     // The number of the last slice that had it.
  };

  RowTable(Dictionary& dictionary, std::size_t key_count, std::size_t sum_count);
  RowTable(const RowTable&) = delete;
  RowTable& operator=(const RowTable&) = delete;
  ~RowTable();

  // A row's hash is mix() folded over its keys, from 0.
  [[nodiscard]] static std::uint32_t mix(std::uint32_t hash, WordId key) {
    const std::uint64_t product = (std::uint64_t{hash} << 32U | key) * 0x9E3779B97F4A7C15;
    return static_cast<std::uint32_t>(((product ^ product >> 32U) * 0xD6E8FEB86659FD93) >> 32U);
  }

  // The row with this hash for whose keys matches(keys) holds, or kNoId.
  template <typename Matches>
  [[nodiscard]] RowId find(std::uint32_t hash, Matches matches) const {
    return index_.find(hash, [&](RowId row) { return matches(keys(row).data()); });
  }

  // A look-up misses the cache twice, in the index and in the row: these start each fetch some events ahead.
  [[nodiscard]] bool is_large() const { return size() > 2048; }
  void prefetch_slot(std::uint32_t hash) const { index_.prefetch(hash); }
  void prefetch_row(std::uint32_t hash) const {
    if (const RowId row = index_.first_candidate(hash); row != kNoId) __builtin_prefetch(rows_[row]);
  }

  // The new row must get sums or a cell before anything is subtracted.
  [[nodiscard]] RowId insert(std::span<const WordId> keys);

  // The row whose keys are all kOtherWord; it is made if need be, as by insert().
  [[nodiscard]] RowId other();
  [[nodiscard]] bool has_other() const { return find_other() != kNoId; }

  template <typename Unsigned>
  void add(RowId row, std::span<const Unsigned> sums);
  void subtract(RowId row, std::span<const Sum> sums);
  void subtract(const Chunk& chunk);

  [[nodiscard]] Marks& marks(RowId row) { return *reinterpret_cast<Marks*>(rows_[row]); }
  [[nodiscard]] std::span<const WordId> keys(RowId row) const {
    return {reinterpret_cast<const WordId*>(rows_[row] + sizeof(Marks)), key_count_};
  }
  [[nodiscard]] double sum(RowId row, std::size_t index) const {
    return static_cast<double>(low_sums(row)[index]) + (carries_.empty() ? 0 : carried(row, index));
  }
  [[nodiscard]] Sum total(std::size_t index) const { return totals_[index]; }

  template <typename Visit>
  void for_each_row(Visit visit) const {
    rows_.for_each_id(visit);
  }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::size_t key_count() const { return key_count_; }
  [[nodiscard]] std::size_t sum_count() const { return totals_.size(); }
  [[nodiscard]] std::size_t id_limit() const { return rows_.id_limit(); }
  [[nodiscard]] std::size_t row_bytes() const { return rows_.record_bytes(); }
  [[nodiscard]] std::size_t bytes() const { return rows_.bytes() + index_.bytes(); }
  [[nodiscard]] std::size_t key_text_bytes() const { return key_text_bytes_; }  // Shared with other reports.

 private:
  [[nodiscard]] static std::uint32_t hash_of(std::span<const WordId> keys);
  [[nodiscard]] RowId find_other() const;
  [[nodiscard]] std::uint64_t* low_sums(RowId row) const {
    return reinterpret_cast<std::uint64_t*>(rows_[row] + sums_offset_);
  }
  [[nodiscard]] double carried(RowId row, std::size_t index) const;
  void carry(RowId row, std::size_t index, std::uint64_t amount);
  void erase(RowId row);

  Dictionary& dictionary_;
  const std::size_t key_count_;
  const std::size_t sums_offset_;
  Slab<std::byte> rows_;  // Marks, the keys, and the low 64 bits of each sum.
  IdIndex index_;
  std::map<std::pair<RowId, std::size_t>, std::uint64_t>
      carries_;  // The high bits, where they are not 0: almost never.
  std::vector<Sum> totals_;
  std::vector<WordId> other_keys_;
  std::size_t key_text_bytes_ = 0;
};

template <typename Unsigned>
void RowTable::add(RowId row, std::span<const Unsigned> sums) {
  std::uint64_t* low = low_sums(row);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const Sum sum = Sum{low[i]} + sums[i];
    low[i] = static_cast<std::uint64_t>(sum);
    if (sum >> 64U != 0) [[unlikely]] {
      carry(row, i, static_cast<std::uint64_t>(sum >> 64U));
    }
    totals_[i] += sums[i];
  }
}

}  // namespace pinbad::report
