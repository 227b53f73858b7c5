#include "pinbad/report/chunk.h"

#include <algorithm>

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

std::optional<Cell> Chunk::find(RowId row) const {
  // Ids are dense, so a busy report's chunk has every page, and needs no search.
  const std::size_t number = row / kPageIds;
  const bool is_in_place = number < pages_.size() && pages_[number].number == number;
  const auto page = is_in_place ? pages_.begin() + static_cast<std::ptrdiff_t>(number)
                                : std::ranges::lower_bound(pages_, number, {}, &Page::number);
  const std::uint64_t bit = std::uint64_t{1} << row % kPageIds;
  if (page == pages_.end() || page->number != number || (page->row_bits & bit) == 0) return std::nullopt;
  return cell(*page, row, page->first_cell + std::popcount(page->row_bits & (bit - 1)));
}

}  // namespace pinbad::report
