#include "report/store/row_table.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>

namespace pinbad::report {

RowTable::RowTable(const ReportSpec& spec, InternTable& texts, Accounts accounts)
    : texts_(texts),
      key_count_(static_cast<std::uint32_t>(spec.keys.size())),
      ids_(accounts.owner),
      index_(accounts.owner),
      key_pages_(accounts),
      key_words_(accounts.owner),
      begun_keys_(accounts.owner),
      ended_keys_(accounts.owner),
      total_pages_(accounts),
      totals_(spec.retention.is_timeline() ? ReportSpec::kCount + 1 : spec.measures.size()) {
  for (std::size_t i = 0; i < totals_.size(); ++i) {
    if (spec.measures[i].is_additive()) additive_.push_back(i);
  }
}

RowTable::~RowTable() {
  for_each([this](RowId row) { texts_.release(keys(row)); });
}

RowId RowTable::find_or_insert(std::span<const TextId> keys) {
  RowId row = find(hash_of(keys), keys).first;
  if (row == kNoId) row = insert(keys);
  settle_texts();
  return row;
}

RowId RowTable::other() { return find_or_insert(absl::InlinedVector<TextId, 8>(key_count_, kOtherText)); }

RowId RowTable::insert(std::span<const TextId> keys) {
  const RowId row = ids_.allocate();
  key_words_.resize(page_count());
  key_words_[row / kPageIds] = key_pages_.edit_numbers(row / kPageIds, kPageIds * (kMarkWords + key_count_));
  marks(row) = {};
  std::ranges::copy(keys, words(row) + kMarkWords);
  index_.insert(hash_of(keys), row);
  note_keys(row, begun_keys_);
  return row;
}

void RowTable::note_keys(RowId row, std::pmr::vector<TextId>& unsettled) {
  constexpr std::size_t kUnsettledMax = 100;
  for (const TextId key : keys(row)) unsettled.push_back(key);
  if (unsettled.size() > kUnsettledMax) settle_texts();
}

void RowTable::settle_texts() {
  if (!begun_keys_.empty()) key_text_bytes_ += texts_.retain(begun_keys_);
  if (!ended_keys_.empty()) key_text_bytes_ -= texts_.release(ended_keys_);
  begun_keys_.clear();
  ended_keys_.clear();
}

// All of its totals are 0 by now, which is how the next row with this id finds them.
void RowTable::erase(RowId row) {
  index_.erase(hash_of(keys(row)), row);
  note_keys(row, ended_keys_);
  if (!ids_.release(row)) return;
  key_pages_.drop(row / kPageIds);
  total_pages_.drop(row / kPageIds);
}

void RowTable::subtract(RowId row, std::span<const Amount> amounts) {
  take_away(row, amounts);
  settle_texts();
}

void RowTable::take_away(RowId row, std::span<const Amount> amounts) {
  std::uint64_t* low = edit_totals(row);
  for (const std::size_t i : additive_) {
    const Amount rest = low[i] - amounts[i];
    low[i] = static_cast<std::uint64_t>(rest);
    if (rest >> 64U != 0) [[unlikely]] {
      carry(row, i, static_cast<std::uint64_t>(rest >> 64U));  // Negative, modulo 2^64.
    }
    totals_[i] -= amounts[i];
  }
  if (low[ReportSpec::kCount] == 0 && marks(row).cell == kNoId) erase(row);
}

void RowTable::subtract(const Chunk& chunk) {
  constexpr std::size_t kLookAhead = 8;
  std::vector<RowId> rows;
  rows.reserve(chunk.size());
  for (Chunk::Iterator at = chunk.begin(); at != Chunk::end(); ++at) rows.push_back(at.row());
  std::vector<Amount> amounts(totals_.size());
  for (std::size_t index = 0; const Cell cell : chunk) {
    if (++index + 2 * kLookAhead < rows.size()) {
      __builtin_prefetch(words(rows[index + 2 * kLookAhead]));
      prefetch_slot(hash_of(keys(rows[index + kLookAhead])));
    }
    cell.read_amounts(amounts);
    take_away(cell.row(), amounts);
  }
  settle_texts();
}

void RowTable::carry(RowId row, std::size_t measure, std::uint64_t amount) {
  std::uint64_t& high = carries_[{row, measure}];
  high += amount;
  if (high == 0) carries_.erase({row, measure});
}

void RowTable::share(Snapshot& snapshot) {
  std::ranges::transform(totals_, std::back_inserter(snapshot.totals), to_double);
  snapshot.row_bits.assign(ids_.bits().begin(), ids_.bits().end());
  snapshot.key_pages = key_pages_.share();
  snapshot.total_pages = total_pages_.share();
  snapshot.carries = carries_;
}

}  // namespace pinbad::report
