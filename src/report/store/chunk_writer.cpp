#include "report/store/chunk_writer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "pinbad/base/id_index.h"

namespace pinbad::report {

void ChunkWriter::add_histogram(std::span<const Bin> bins) {
  // The length comes first but is known last. One byte usually holds it; if not, the bins make way.
  constexpr std::size_t kLengthBytesMax = kVarintBytesMax<std::uint32_t>;
  char* const start = reserve(kLengthBytesMax + bins.size() * kBinBytesMax);
  const auto length = static_cast<std::uint32_t>(encode_histogram(bins, start + 1) - (start + 1));
  std::array<char, kLengthBytesMax> prefix{};
  const auto prefix_bytes = static_cast<std::size_t>(put_varint(prefix.data(), length) - prefix.data());
  if (prefix_bytes > 1) {
    std::memmove(start + prefix_bytes, start + 1, length);
    std::memcpy(start, prefix.data(), prefix_bytes);
  }
  *start = prefix[0];
  used_ += prefix_bytes + length;
}

void ChunkWriter::add_cell(RowId row, std::span<const CellRef> cells, Shape shape) {
  if (cells.size() == 1) {
    const auto [chunk, cell] = cells.front();
    const std::size_t length = chunk->offsets_[cell + 1] - chunk->offsets_[cell];
    std::memcpy(reserve(length), chunk->cells_.data() + chunk->offsets_[cell], length);
    used_ += length;
    return end_cell(row);
  }
  for (std::size_t index = 0; index < shape.histograms; ++index) {
    for (const auto [chunk, cell] : cells) samples.add(chunk->histogram(cell, index));
    samples.take(bins);
    add_histogram(bins);
  }
  sums_.assign(shape.sums, 0);
  addends_.resize(shape.sums);
  for (const auto [chunk, cell] : cells) {
    chunk->read_sums(cell, addends_);
    std::ranges::transform(sums_, addends_, sums_.begin(), std::plus());
  }
  end_cell<Sum>(row, sums_);
}

ChunkRef ChunkWriter::finish(Shape shape) {
  auto chunk = std::make_shared<Chunk>();
  chunk->histogram_count_ = shape.histograms;
  chunk->rows_ = rows_;
  chunk->offsets_ = offsets_;
  chunk->cells_ = std::string(reserve(packed_sum::kPadding) - used_, used_ + packed_sum::kPadding);

  constexpr std::size_t kKeptBytesMax = std::size_t{4} << 20U;
  if (cells_.size() > kKeptBytesMax) *this = {};
  rows_.clear();
  offsets_.resize(1);
  used_ = 0;
  return chunk;
}

ChunkRef ChunkWriter::merge(std::span<const ChunkRef> chunks, Shape shape) {
  if (chunks.size() == 1) return chunks.front();
  std::vector<std::size_t> next_cells(chunks.size());
  const auto next_row = [&](std::size_t i) {
    return next_cells[i] < chunks[i]->size() ? chunks[i]->rows()[next_cells[i]] : kNoId;
  };
  std::vector<RowId> next_rows(chunks.size());
  for (std::size_t i = 0; i < chunks.size(); ++i) next_rows[i] = next_row(i);

  std::vector<CellRef> cells;
  for (RowId row = 0; (row = std::ranges::min(next_rows)) != kNoId; cells.clear()) {
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      if (next_rows[i] != row) continue;
      cells.push_back({chunks[i].get(), next_cells[i]++});
      next_rows[i] = next_row(i);
    }
    add_cell(row, cells, shape);
  }
  return finish(shape);
}

}  // namespace pinbad::report
