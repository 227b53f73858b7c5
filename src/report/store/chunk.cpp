#include "pinbad/report/chunk.h"

#include "report/store/packed_sum.h"

namespace pinbad::report {

const char* Chunk::skip_histograms(std::size_t cell, std::size_t count) const {
  const char* at = cells_.data() + offsets_[cell];
  for (; count > 0; --count) {
    const std::uint64_t length = take_varint(at);
    at += length;
  }
  return at;
}

HistogramView Chunk::histogram(std::size_t cell, std::size_t index) const {
  const char* at = skip_histograms(cell, index);
  const std::uint64_t length = take_varint(at);
  return HistogramView({at, length});
}

void Chunk::read_sums(std::size_t cell, std::span<Sum> sums) const {
  const char* at = skip_histograms(cell, histogram_count_);
  for (Sum& sum : sums) sum = packed_sum::take(at);
}

std::size_t Chunk::bytes() const {
  constexpr std::size_t kAllocationOverhead = 4 * 16;
  return sizeof *this + kAllocationOverhead + (rows_.size() + offsets_.size()) * sizeof(RowId) + cells_.size();
}

}  // namespace pinbad::report
