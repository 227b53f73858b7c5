#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/base/histogram.h"
#include "pinbad/report/chunk.h"

namespace pinbad::report {

// The parts of a report that a reader needs copied. A timeline's steps always come.
struct Wanted {
  bool keys = true;
  std::uint64_t sums = ~std::uint64_t{0};  // A bit for each.
  bool histograms = true;

  // Only the `count` rows with the highest or lowest of one sum, and those that tie with them. Others may still come.
  // Not for a timeline.
  struct Top {
    std::size_t sum;
    bool highest;
    std::uint64_t count;  // At least 1.
  };
  std::optional<Top> top;
};

// One step of a timeline that had events. Each event is in exactly one step.
struct Step {
  WallTime time;     // Its start. Strictly ascending.
  Duration covered;  // The time really counted: less than a step for the first one, and for the one still filling.
  bool closed;       // It will not change again, except by merging into a coarse step.
  bool coarse;
  ChunkRef chunk;
};

// A report at one moment. Immutable. Rows are numbered from 0, in no meaningful order.
class Snapshot {
 public:
  [[nodiscard]] std::size_t row_count() const { return ids_.size(); }

  // Nothing for a missing tag. Requires Wanted::keys.
  [[nodiscard]] std::optional<std::string_view> key(std::size_t row, std::size_t index) const {
    const KeyText text = keys_[row * key_count_ + index];
    if (text.length == KeyText::kMissing) return std::nullopt;
    return std::string_view(key_bytes_.data() + text.offset, text.length);
  }

  // Over all that the report holds: of one row, which requires its bit in Wanted::sums, and of all rows.
  [[nodiscard]] double sum(std::size_t row, std::size_t index) const { return sums_[index][row]; }
  [[nodiscard]] double total(std::size_t index) const { return totals_[index]; }

  // The time for which the report has every event.
  [[nodiscard]] Duration covered() const { return covered_; }

  // Whether it holds events under kOtherKey, and whether it has less than its whole window for lack of memory.
  [[nodiscard]] bool overflowed() const { return overflowed_; }
  [[nodiscard]] bool shortened() const { return shortened_; }

  // Of a timeline, oldest first. A cell's keys are those of row_of(step, cell).
  [[nodiscard]] std::span<const Step> steps() const { return steps_; }
  [[nodiscard]] std::size_t row_of(const Step& step, std::size_t cell) const {
    return rows_by_id_[step.chunk->rows()[cell]];
  }

  // Of the copies; chunks are shared with the report.
  [[nodiscard]] std::size_t bytes() const;

 private:
  friend class LiveReport;
  friend class RowCopier;
  friend class HistogramReader;

  struct KeyText {
    static constexpr std::uint32_t kMissing = ~std::uint32_t{0};
    std::uint32_t offset;
    std::uint32_t length;
  };

  std::vector<RowId> ids_;  // Ascending.
  std::size_t key_count_ = 0;
  std::vector<KeyText> keys_;
  std::string key_bytes_;
  std::vector<std::vector<double>> sums_;
  std::vector<double> totals_;
  std::vector<ChunkRef> chunks_;
  std::vector<Step> steps_;
  std::vector<std::uint32_t> rows_by_id_;
  Duration covered_{};
  bool overflowed_ = false;
  bool shortened_ = false;
};

// Merges a row's histograms from the slices of a window or `forever` report, so that a percentile costs the query that
// asks for it and not every packet. Quickest over ascending rows. Requires Wanted::histograms. Not thread-safe.
class HistogramReader {
 public:
  explicit HistogramReader(const Snapshot& snapshot);

  // Valid until the next call.
  [[nodiscard]] std::span<const Bin> bins(std::size_t row, std::size_t index);

 private:
  const Snapshot& snapshot_;
  std::vector<std::size_t> cells_;  // For each chunk, the first cell that is not before the row last read.
  std::optional<std::pair<std::size_t, std::size_t>> last_;
  HistogramSum sum_;
  std::vector<Bin> bins_;
};

}  // namespace pinbad::report
