#include "report/store/row_table.h"

#include <algorithm>
#include <new>
#include <numeric>

namespace pinbad::report {

RowTable::RowTable(Dictionary& dictionary, std::size_t key_count, std::size_t sum_count)
    : dictionary_(dictionary),
      key_count_(key_count),
      sums_offset_(sizeof(Marks) + (key_count + 1) / 2 * sizeof(std::uint64_t)),
      rows_(sums_offset_ + sum_count * sizeof(std::uint64_t)),
      totals_(sum_count),
      other_keys_(key_count, kOtherWord) {}

RowTable::~RowTable() {
  for_each_row([this](RowId row) {
    for (const WordId key : keys(row)) dictionary_.release(key);
  });
}

std::uint32_t RowTable::hash_of(std::span<const WordId> keys) {
  return std::accumulate(keys.begin(), keys.end(), 0U, mix);
}

RowId RowTable::insert(std::span<const WordId> keys) {
  const RowId row = rows_.allocate();
  new (rows_[row]) Marks;
  std::ranges::copy(keys, reinterpret_cast<WordId*>(rows_[row] + sizeof(Marks)));
  std::fill_n(low_sums(row), totals_.size(), 0);
  index_.insert(hash_of(keys), row);
  for (const WordId key : keys) {
    dictionary_.retain(key);
    key_text_bytes_ += dictionary_.text(key).size();
  }
  return row;
}

void RowTable::erase(RowId row) {
  index_.erase(hash_of(keys(row)), row);
  for (const WordId key : keys(row)) {
    key_text_bytes_ -= dictionary_.text(key).size();
    dictionary_.release(key);
  }
  rows_.release(row);
}

RowId RowTable::find_other() const {
  return find(hash_of(other_keys_),
              [this](const WordId* keys) { return std::equal(other_keys_.begin(), other_keys_.end(), keys); });
}

RowId RowTable::other() {
  const RowId row = find_other();
  return row != kNoId ? row : insert(other_keys_);
}

void RowTable::subtract(RowId row, std::span<const Sum> sums) {
  std::uint64_t* low = low_sums(row);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const Sum rest = low[i] - sums[i];
    low[i] = static_cast<std::uint64_t>(rest);
    if (rest >> 64U != 0) [[unlikely]] {
      carry(row, i, static_cast<std::uint64_t>(rest >> 64U));  // Negative, modulo 2^64.
    }
    totals_[i] -= sums[i];
  }
  if (low[0] == 0 && marks(row).cell == kNoId) erase(row);
}

void RowTable::subtract(const Chunk& chunk) {
  constexpr std::size_t kLookAhead = 8;
  const std::span<const RowId> rows = chunk.rows();
  std::vector<Sum> sums(totals_.size());
  for (std::size_t cell = 0; cell < rows.size(); ++cell) {
    if (cell + 2 * kLookAhead < rows.size()) {
      __builtin_prefetch(rows_[rows[cell + 2 * kLookAhead]]);
      prefetch_slot(hash_of(keys(rows[cell + kLookAhead])));
    }
    chunk.read_sums(cell, sums);
    subtract(rows[cell], sums);
  }
}

double RowTable::carried(RowId row, std::size_t index) const {
  const auto found = carries_.find({row, index});
  return found == carries_.end() ? 0 : static_cast<double>(found->second) * 0x1p64;
}

void RowTable::carry(RowId row, std::size_t index, std::uint64_t amount) {
  std::uint64_t& high = carries_[{row, index}];
  high += amount;
  if (high == 0) carries_.erase({row, index});
}

}  // namespace pinbad::report
