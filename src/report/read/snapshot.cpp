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
  const std::size_t pointers = chunks.size() + histogram_chunks.size() + key_pages.size() + total_pages.size();
  return sizeof *this + pointers * sizeof(ChunkRef) + (steps.size() + quiet_steps.size()) * sizeof(Step) +
         std::span(row_bits).size_bytes();
}

double Snapshot::total_of_parts(RowId row, std::size_t measure) const {
  Amount sum = 0;
  for_each_part(row, [&](RowId part) {
    sum += low_bits(part, measure);
    if (const auto high = carries.find({part, measure}); high != carries.end()) sum += Amount{high->second} << 64U;
  });
  return to_double(sum);
}

// Each cell is in another chunk, and so a cache miss. Finding all before any is read lets those overlap.
std::span<const Cell> RowMerger::find_cells(RowId row, std::span<const ChunkRef> chunks) {
  cells_.clear();
  for (const ChunkRef& chunk : chunks) {
    if (const std::optional<Cell> cell = chunk->find(row))
      __builtin_prefetch(cells_.emplace_back(*cell).bytes().data());
  }
  return cells_;
}

std::span<const Bin> RowMerger::bins(RowId row, std::size_t histogram) {
  if (binned_ == std::pair(row, histogram)) return bins_;
  binned_ = {row, histogram};
  snapshot_.for_each_part(row, [&](RowId part) {
    for (const Cell& cell : find_cells(part, snapshot_.histogram_chunks)) sum_.add(cell.histogram(histogram));
  });
  sum_.take(bins_);
  return bins_;
}

Amount RowMerger::amount(RowId row, std::size_t measure) {
  const Measure& how = snapshot_.spec().measures[measure];
  absl::InlinedVector<Amount, 8> amounts(measure + 1);
  Amount result = how.identity();
  snapshot_.for_each_part(row, [&](RowId part) {
    for (const Cell& cell : find_cells(part, snapshot_.chunks)) {
      cell.read_amounts(amounts);
      result = how.combine(result, amounts[measure]);
    }
  });
  return result;
}

}  // namespace pinbad::report
