#include "pinbad/report/chunk.h"

#include "report/store/packed_amount.h"

namespace pinbad::report {

const char* Cell::skip_histograms(std::size_t count) const {
  const char* at = bytes_.data();
  for (; count > 0; --count) {
    const std::uint64_t length = take_varint(at);
    at += length;
  }
  return at;
}

HistogramView Cell::histogram(std::size_t index) const {
  const char* at = skip_histograms(index);
  const std::uint64_t length = take_varint(at);
  return HistogramView({at, length});
}

Amount Cell::count() const {
  const char* at = skip_histograms(histogram_count_);
  return packed_amount::take(at);
}

void Cell::read_amounts(std::span<Amount> amounts) const {
  const char* at = skip_histograms(histogram_count_);
  for (Amount& amount : amounts) amount = packed_amount::take(at);
}

}  // namespace pinbad::report
