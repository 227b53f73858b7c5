#pragma once

#include <span>
#include <vector>

#include "pinbad/base/histogram.h"
#include "pinbad/report/chunk.h"
#include "report/store/packed_sum.h"

namespace pinbad::report {

// Makes chunks, one after another, reusing its buffers. Not thread-safe.
class ChunkWriter {
 public:
  struct CellRef {
    const Chunk* chunk;
    std::size_t cell;
  };

  // A cell is its histograms and then end_cell(). Cells must come in ascending order of rows.
  void add_histogram(std::span<const Bin> bins);
  template <typename Unsigned>
  void end_cell(RowId row, std::span<const Unsigned> sums) {
    char* out = reserve(sums.size() * packed_sum::kBytesMax);
    for (const Unsigned sum : sums) out = packed_sum::put(out, sum);
    used_ = static_cast<std::size_t>(out - cells_.data());
    end_cell(row);
  }

  // A whole cell: the sum of `cells`.
  void add_cell(RowId row, std::span<const CellRef> cells, Shape shape);

  [[nodiscard]] ChunkRef finish(Shape shape);

  // One chunk that adds up `chunks`.
  [[nodiscard]] ChunkRef merge(std::span<const ChunkRef> chunks, Shape shape);

  // Scratch space for callers that gather a histogram; empty between uses.
  HistogramSum samples;
  std::vector<Bin> bins;

 private:
  [[nodiscard]] char* reserve(std::size_t bytes) {
    if (cells_.size() < used_ + bytes) cells_.resize((used_ + bytes) * 3 / 2);
    return cells_.data() + used_;
  }
  void end_cell(RowId row) {
    rows_.push_back(row);
    offsets_.push_back(static_cast<std::uint32_t>(used_));
  }

  std::vector<RowId> rows_;
  std::vector<std::uint32_t> offsets_{0};
  std::vector<char> cells_;
  std::size_t used_ = 0;
  std::vector<Sum> sums_;
  std::vector<Sum> addends_;
};

}  // namespace pinbad::report
