#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pinbad/base/histogram.h"

namespace pinbad::report {

// A row's place in its report. It is not reused while any chunk of the report names it.
using RowId = std::uint32_t;

// The value of a measure. Wide enough that no window of any traffic overflows it.
__extension__ using Amount = unsigned __int128;

[[nodiscard]] inline double to_double(Amount amount) {
  const auto low = static_cast<std::uint64_t>(amount);
  return low == amount ? static_cast<double>(low) : static_cast<double>(amount);  // The second is a slow call.
}

// What some stretch of time added to a report: one cell for each row that it touched, in ascending order of rows.
// Chunks are most of the reports' memory, so cells are packed: each histogram after its length, then the measures.
// Immutable, so statements share them without a lock.
class Chunk {
 public:
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::span<const RowId> rows() const { return rows_; }
  [[nodiscard]] HistogramView histogram(std::size_t cell, std::size_t index) const;
  void read_amounts(std::size_t cell, std::span<Amount> amounts) const;  // Of the first amounts.size() measures.

 private:
  friend class ChunkWriter;

  [[nodiscard]] const char* skip_histograms(std::size_t cell, std::size_t count) const;

  std::size_t histogram_count_ = 0;
  std::vector<RowId> rows_;
  std::vector<std::uint32_t> offsets_;  // Of each cell in `cells_`, and of their end.
  std::string cells_;
};

using ChunkRef = std::shared_ptr<const Chunk>;

}  // namespace pinbad::report
