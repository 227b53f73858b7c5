#include "report/read/row_copier.h"

#include <cmath>
#include <functional>
#include <queue>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

namespace pinbad::report {
namespace {

std::vector<RowId> all_rows(const RowTable& rows) {
  std::vector<RowId> ids(rows.size());
  rows.for_each_row([next = ids.data()](RowId row) mutable { *next++ = row; });
  return ids;
}

// Keeps the order of `ids`, which must be more than top.count.
void keep_top(const RowTable& rows, const Wanted::Top& top, std::vector<RowId>& ids) {
  const auto rank = [&](RowId row) { return top.highest ? rows.sum(row, top.sum) : -rows.sum(row, top.sum); };
  std::priority_queue<double, std::vector<double>, std::greater<>> best;
  std::vector<RowId> candidates;
  for (const RowId row : ids) {
    const double value = rank(row);
    if (best.size() == top.count && value < best.top()) continue;
    candidates.push_back(row);
    best.push(value);
    if (best.size() > top.count) best.pop();
  }
  // Different sums this large may show as the same number, and so tie.
  if (std::abs(best.top()) > 0x1p50) return;
  std::erase_if(candidates, [&](RowId row) { return rank(row) < best.top(); });
  ids = std::move(candidates);
}

}  // namespace

void RowCopier::copy(const Wanted& wanted) {
  snapshot_.ids_ = all_rows(rows_);
  if (wanted.top && wanted.top->count < rows_.size() / 8) keep_top(rows_, *wanted.top, snapshot_.ids_);
  snapshot_.key_count_ = wanted.keys ? rows_.key_count() : 0;
  copy_numbers(wanted);
  if (snapshot_.key_count_ == 1 && snapshot_.row_count() == rows_.size()) {
    copy_unique_texts();
  } else {
    copy_shared_texts();
  }
}

// Visits each row once, since a large report is not in the cache. Leaves each key's word in place of its offset.
void RowCopier::copy_numbers(const Wanted& wanted) {
  const std::span<const RowId> ids = snapshot_.ids_;
  absl::InlinedVector<std::pair<std::size_t, double*>, 8> copies;
  snapshot_.sums_.resize(rows_.sum_count());
  for (std::size_t i = 0; i < rows_.sum_count(); ++i) {
    snapshot_.totals_.push_back(static_cast<double>(rows_.total(i)));
    if ((wanted.sums >> i & 1U) == 0) continue;
    snapshot_.sums_[i].resize(ids.size());
    copies.emplace_back(i, snapshot_.sums_[i].data());
  }
  snapshot_.keys_.resize(ids.size() * snapshot_.key_count_);
  Snapshot::KeyText* key = snapshot_.keys_.data();
  for (std::size_t place = 0; place < ids.size(); ++place) {
    for (const WordId word : rows_.keys(ids[place]).first(snapshot_.key_count_)) {
      *key++ = {word, word == kMissingWord ? Snapshot::KeyText::kMissing : 0};
    }
    for (const auto& [index, copy] : std::span(copies)) copy[place] = rows_.sum(ids[place], index);
  }
}

// Of all rows, when each has a word of its own.
void RowCopier::copy_unique_texts() {
  constexpr std::size_t kLookAhead = 24;  // The texts lie all over the heap.
  const std::span<Snapshot::KeyText> keys = snapshot_.keys_;
  snapshot_.key_bytes_.resize_and_overwrite(rows_.key_text_bytes(), [&](char* out, std::size_t /*room*/) {
    std::uint32_t size = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i + kLookAhead < keys.size()) __builtin_prefetch(dictionary_.text(keys[i + kLookAhead].offset).data());
      if (keys[i].length == Snapshot::KeyText::kMissing) continue;
      const std::string_view text = dictionary_.text(keys[i].offset);
      keys[i] = {size, static_cast<std::uint32_t>(text.copy(out + size, text.size()))};
      size += keys[i].length;
    }
    return size;
  });
}

// With several keys a word is in many rows, and is copied once.
void RowCopier::copy_shared_texts() {
  absl::flat_hash_map<WordId, Snapshot::KeyText> copied;
  for (Snapshot::KeyText& key : snapshot_.keys_) {
    if (key.length == Snapshot::KeyText::kMissing) continue;
    const auto [entry, is_new] = copied.try_emplace(key.offset);
    if (is_new) {
      const std::string_view text = dictionary_.text(key.offset);
      entry->second = {static_cast<std::uint32_t>(snapshot_.key_bytes_.size()),
                       static_cast<std::uint32_t>(text.size())};
      snapshot_.key_bytes_ += text;
    }
    key = entry->second;
  }
}

}  // namespace pinbad::report
