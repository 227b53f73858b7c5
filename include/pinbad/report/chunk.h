#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pinbad/base/histogram.h"
#include "pinbad/base/id_set.h"

namespace pinbad::report {

// A row's place in its report. It is not reused while any chunk of the report names it.
using RowId = std::uint32_t;

// The value of a measure. Wide enough that no window of any traffic overflows it.
__extension__ using Amount = unsigned __int128;

[[nodiscard]] inline double to_double(Amount amount) {
  const auto low = static_cast<std::uint64_t>(amount);
  return low == amount ? static_cast<double>(low) : static_cast<double>(amount);  // The second is a slow call.
}

// What some stretch of time added to one row. It is packed: each histogram after its length, and then the measures.
// Valid for as long as its chunk is.
class Cell {
 public:
  Cell() = default;
  Cell(RowId row, std::uint32_t histogram_count, std::string_view bytes)
      : row_(row), histogram_count_(histogram_count), bytes_(bytes) {}

  [[nodiscard]] RowId row() const { return row_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] HistogramView histogram(std::size_t index) const;
  [[nodiscard]] Amount count() const;                  // Its first measure.
  void read_amounts(std::span<Amount> amounts) const;  // Of the first amounts.size() measures.

 private:
  [[nodiscard]] const char* skip_histograms(std::size_t count) const;

  RowId row_ = 0;
  std::uint32_t histogram_count_ = 0;
  std::string_view bytes_;
};

// What some stretch of time added to a report: one cell for each row that it touched, in ascending order of rows.
// Chunks are most of the reports' memory, so a cell's row is only a bit, and its place two bytes.
// Immutable, so statements share them without a lock.
class Chunk {
  // The cells of kPageIds consecutive rows. It has at least one.
  struct Page {
    std::uint64_t row_bits;
    std::uint32_t number;
    std::uint32_t first_cell;
    std::uint32_t first_byte;
  };

 public:
  class Iterator {
   public:
    Iterator() = default;
    explicit Iterator(const Chunk& chunk)
        : chunk_(&chunk), page_(chunk.pages_.data()), bits_(chunk.pages_.empty() ? 0 : page_->row_bits) {}

    [[nodiscard]] RowId row() const { return page_->number * kPageIds + std::countr_zero(bits_); }
    Cell operator*() const { return chunk_->cell(*page_, row(), index_); }
    Iterator& operator++() {
      bits_ &= bits_ - 1;
      if (++index_ < chunk_->size() && bits_ == 0) bits_ = (++page_)->row_bits;
      return *this;
    }
    bool operator==(std::default_sentinel_t /*end*/) const { return bits_ == 0; }

   private:
    const Chunk* chunk_ = nullptr;
    const Page* page_ = nullptr;
    std::uint64_t bits_ = 0;  // The rows of the page from this one on.
    std::size_t index_ = 0;
  };

  [[nodiscard]] std::size_t size() const { return low_offsets_.size() - 1; }
  [[nodiscard]] Iterator begin() const { return Iterator(*this); }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  [[nodiscard]] std::optional<Cell> find(RowId row) const;

 private:
  friend class ChunkWriter;

  [[nodiscard]] std::size_t offset(const Page& page, std::size_t index) const {
    if (!high_offsets_.empty()) return std::size_t{high_offsets_[index]} << 16U | low_offsets_[index];
    return page.first_byte + static_cast<std::uint16_t>(low_offsets_[index] - page.first_byte);
  }
  [[nodiscard]] Cell cell(const Page& page, RowId row, std::size_t index) const {
    return {row, histogram_count_, {cells_.data() + offset(page, index), cells_.data() + offset(page, index + 1)}};
  }

  std::uint32_t histogram_count_ = 0;
  std::vector<Page> pages_;
  // The two halves of each cell's offset in `cells_`, and of their end. The high ones follow from a page's first byte,
  // and are left out, unless some page has 64 KiB or more.
  std::vector<std::uint16_t> low_offsets_;
  std::vector<std::uint16_t> high_offsets_;
  std::string cells_;
};

// Inline, because a result that came through memory would make each look-up wait for the last one's cache miss.
inline std::optional<Cell> Chunk::find(RowId row) const {
  // Ids are dense, so a busy report's chunk has every page, and needs no search.
  const std::size_t number = row / kPageIds;
  const bool is_in_place = number < pages_.size() && pages_[number].number == number;
  const auto page = is_in_place ? pages_.begin() + static_cast<std::ptrdiff_t>(number)
                                : std::ranges::lower_bound(pages_, number, {}, &Page::number);
  const std::uint64_t bit = std::uint64_t{1} << row % kPageIds;
  if (page == pages_.end() || page->number != number || (page->row_bits & bit) == 0) return std::nullopt;
  return cell(*page, row, page->first_cell + std::popcount(page->row_bits & (bit - 1)));
}

using ChunkRef = std::shared_ptr<const Chunk>;

}  // namespace pinbad::report
