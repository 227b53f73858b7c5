#pragma once

#include <span>
#include <vector>

#include "pinbad/base/histogram.h"
#include "pinbad/report/chunk.h"
#include "pinbad/report/spec.h"
#include "report/store/owned.h"
#include "report/store/packed_amount.h"

namespace pinbad::report {

// Makes chunks, one after another, reusing its buffers. Not thread-safe.
class ChunkWriter {
 public:
  // Each thread that counts has one, which is empty between calls to a report.
  [[nodiscard]] static ChunkWriter& of_this_thread();

  // A cell is its histograms and then end_cell(). Cells must come in ascending order of rows.
  void add_histogram(std::span<const Bin> bins);
  void add_histogram(std::span<const Sample> samples);
  void add_sum();  // The histogram in `sum`, which it empties.
  template <typename Unsigned>
  void end_cell(RowId row, std::span<const Unsigned> amounts) {
    char* out = reserve(amounts.size() * packed_amount::kBytesMax);
    for (const Unsigned amount : amounts) out = packed_amount::put(out, amount);
    used_ = static_cast<std::size_t>(out - cells_.data());
    end_cell(row);
  }

  // A whole cell, which combines `cells`.
  void add_cell(RowId row, std::span<const Cell> cells, const ReportSpec& spec);
  void copy_cell(RowId row, Cell cell);

  [[nodiscard]] Owned<Chunk> finish(const ReportSpec& spec, Accounts accounts);

  // Adds the cells that combine those of `chunks`, row by row.
  void add_merged(std::span<const Owned<Chunk>> chunks, const ReportSpec& spec);

  HistogramSum sum;  // Where a caller gathers a histogram for add_sum().

 private:
  template <typename Encode>
  void add_encoded(std::size_t bins_max, Encode encode);
  [[nodiscard]] char* reserve(std::size_t bytes) {
    if (cells_.size() < used_ + bytes) cells_.resize((used_ + bytes) * 3 / 2);
    return cells_.data() + used_;
  }
  void end_cell(RowId row) {
    if (pages_.empty() || pages_.back().number != row / kPageIds) {
      pages_.push_back({0, row / RowId{kPageIds}, static_cast<std::uint32_t>(offsets_.size() - 1), offsets_.back()});
    }
    pages_.back().row_bits |= std::uint64_t{1} << row % kPageIds;
    has_large_page_ |= used_ - pages_.back().first_byte > UINT16_MAX;
    offsets_.push_back(static_cast<std::uint32_t>(used_));
  }

  std::vector<Chunk::Page> pages_;
  bool has_large_page_ = false;
  std::vector<std::uint32_t> offsets_{0};
  std::vector<char> cells_;
  std::size_t used_ = 0;
  std::vector<Amount> combined_;
  std::vector<Amount> amounts_;
};

}  // namespace pinbad::report
