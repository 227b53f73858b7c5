#include "pinbad/report/snapshot.h"

#include <algorithm>
#include <utility>

#include <absl/container/inlined_vector.h>

namespace pinbad::report {

std::vector<RowId> Snapshot::rows() const {
  std::vector<RowId> ids(stats.rows);
  for_each_bit(row_bits, [next = ids.data()](RowId row) mutable { *next++ = row; });
  return ids;
}

std::size_t Snapshot::list_bytes() const {
  const std::size_t pointers = chunks.size() + key_pages.size() + total_pages.size();
  return sizeof *this + pointers * sizeof(ChunkRef) + (steps.size() + quiet_steps.size()) * sizeof(Step) +
         std::span(row_bits).size_bytes();
}

double Snapshot::carried(RowId row, std::size_t measure) const {
  const auto found = carries.find({row, measure});
  return found == carries.end() ? 0 : static_cast<double>(found->second) * 0x1p64;
}

template <typename Visit>
void RowMerger::for_each_cell(RowId row, Visit visit) {
  if (row < std::exchange(row_, row)) std::ranges::fill(cells_, 0);
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const Chunk& chunk = *snapshot_.chunks[i];
    const std::span<const RowId> rows = chunk.rows();
    std::size_t& cell = cells_[i];
    if (cell < rows.size() && rows[cell] < row) ++cell;  // In a scan, that is usually all the search it takes.
    if (cell < rows.size() && rows[cell] < row) {
      cell = static_cast<std::size_t>(std::ranges::lower_bound(rows.subspan(cell), row) - rows.begin());
    }
    if (cell < rows.size() && rows[cell] == row) visit(chunk, cell);
  }
}

std::span<const Bin> RowMerger::bins(RowId row, std::size_t histogram) {
  if (binned_ == std::pair(row, histogram)) return bins_;
  binned_ = {row, histogram};
  for_each_cell(row, [&](const Chunk& chunk, std::size_t cell) { sum_.add(chunk.histogram(cell, histogram)); });
  sum_.take(bins_);
  return bins_;
}

Amount RowMerger::amount(RowId row, std::size_t measure) {
  const Measure& how = snapshot_.spec().measures[measure];
  absl::InlinedVector<Amount, 8> amounts(measure + 1);
  Amount result = how.identity();
  for_each_cell(row, [&](const Chunk& chunk, std::size_t cell) {
    chunk.read_amounts(cell, amounts);
    result = how.combine(result, amounts[measure]);
  });
  return result;
}

}  // namespace pinbad::report
