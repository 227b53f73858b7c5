#include "pinbad/report/chunk.h"

#include "report/store/packed_amount.h"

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

void Chunk::read_amounts(std::size_t cell, std::span<Amount> amounts) const {
  const char* at = skip_histograms(cell, histogram_count_);
  for (Amount& amount : amounts) amount = packed_amount::take(at);
}

}  // namespace pinbad::report
