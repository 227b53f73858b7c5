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

void ChunkWriter::add_cell(RowId row, std::span<const CellRef> cells, const ReportSpec& spec) {
  if (cells.size() == 1) {
    const auto [chunk, cell] = cells.front();
    const std::size_t length = chunk->offsets_[cell + 1] - chunk->offsets_[cell];
    std::memcpy(reserve(length), chunk->cells_.data() + chunk->offsets_[cell], length);
    used_ += length;
    return end_cell(row);
  }
  for (std::size_t index = 0; index < spec.histograms.size(); ++index) {
    for (const auto [chunk, cell] : cells) samples.add(chunk->histogram(cell, index));
    samples.take(bins);
    add_histogram(bins);
  }
  combined_.resize(spec.measures.size());
  amounts_.resize(spec.measures.size());
  cells.front().chunk->read_amounts(cells.front().cell, combined_);
  for (const auto [chunk, cell] : cells.subspan(1)) {
    chunk->read_amounts(cell, amounts_);
    for (std::size_t i = 0; i < amounts_.size(); ++i)
      combined_[i] = spec.measures[i].combine(combined_[i], amounts_[i]);
  }
  end_cell<Amount>(row, combined_);
}

Owned<Chunk> ChunkWriter::finish(const ReportSpec& spec, Accounts accounts) {
  const std::size_t cell_bytes = used_ + packed_amount::kPadding;
  Owned<Chunk> chunk(accounts, 2 * allocated_bytes(std::span(offsets_).size_bytes()) + allocated_bytes(cell_bytes));
  chunk->histogram_count_ = spec.histograms.size();
  chunk->rows_ = rows_;
  chunk->offsets_ = offsets_;
  chunk->cells_ = std::string(reserve(packed_amount::kPadding) - used_, cell_bytes);

  constexpr std::size_t kKeptBytesMax = 4 * kMiB;
  if (cells_.size() > kKeptBytesMax) *this = {};
  rows_.clear();
  offsets_.resize(1);
  used_ = 0;
  return chunk;
}

void ChunkWriter::add_merged(std::span<const Owned<Chunk>> chunks, const ReportSpec& spec) {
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
      cells.push_back({&*chunks[i], next_cells[i]++});
      next_rows[i] = next_row(i);
    }
    add_cell(row, cells, spec);
  }
}

}  // namespace pinbad::report
