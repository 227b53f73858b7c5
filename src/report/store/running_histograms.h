#pragma once

#include <span>

#include "report/store/chunk_writer.h"

namespace pinbad::report {

// Each row's histograms, added up over consecutive slices, so that a percentile reads one chunk and not sixty.
// The sum is written anew for each slice that comes or goes, so it is kept only while that is cheap; a large report
// goes without. Not thread-safe.
class RunningHistograms {
 public:
  // `spec` must outlive it. A slice lasts for `slice`.
  RunningHistograms(const ReportSpec& spec, Duration slice, Accounts accounts);

  // These take the chunks of the slice after the newest, and of the oldest. add() may clear() instead.
  void add(std::span<const Owned<Chunk>> slice);
  void subtract(std::span<const Owned<Chunk>> slice);
  void clear();

  [[nodiscard]] std::size_t slice_count() const { return slice_count_; }

  // Its cells have no amounts. May be null.
  [[nodiscard]] ChunkRef share() const { return sum_.share(); }

 private:
  // Writes the sum anew, with `change` applied to each histogram of the chunk.
  void rewrite(const Chunk& chunk, void (HistogramSum::*change)(HistogramView));

  const ReportSpec& spec_;
  const std::size_t bytes_max_;
  const Accounts accounts_;
  Owned<Chunk> sum_;
  std::size_t slice_count_ = 0;
};

}  // namespace pinbad::report
