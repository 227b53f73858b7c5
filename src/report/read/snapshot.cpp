#include "pinbad/report/snapshot.h"

#include <algorithm>

namespace pinbad::report {

std::size_t Snapshot::bytes() const {
  std::size_t bytes = (ids_.size() + rows_by_id_.size()) * sizeof(RowId) + keys_.size() * sizeof(KeyText) +
                      key_bytes_.size() + steps_.size() * sizeof(Step);
  for (const auto& sums : sums_) bytes += sums.size() * sizeof(double);
  return bytes;
}

HistogramReader::HistogramReader(const Snapshot& snapshot) : snapshot_(snapshot), cells_(snapshot.chunks_.size()) {}

std::span<const Bin> HistogramReader::bins(std::size_t row, std::size_t index) {
  if (last_ == std::pair(row, index)) return bins_;
  if (last_ && row < last_->first) std::ranges::fill(cells_, 0);
  last_ = {row, index};

  const RowId id = snapshot_.ids_[row];
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const Chunk& chunk = *snapshot_.chunks_[i];
    const std::span<const RowId> rows = chunk.rows();
    std::size_t& cell = cells_[i];
    if (cell < rows.size() && rows[cell] < id) ++cell;
    if (cell < rows.size() && rows[cell] < id) {
      cell = static_cast<std::size_t>(std::lower_bound(&rows[cell], rows.data() + rows.size(), id) - rows.data());
    }
    if (cell < rows.size() && rows[cell] == id) sum_.add(chunk.histogram(cell, index));
  }
  sum_.take(bins_);
  return bins_;
}

}  // namespace pinbad::report
