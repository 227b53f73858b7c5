#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pinbad/report/spec.h"
#include "report/input/batch.h"
#include "report/store/chunk_writer.h"
#include "report/store/row_table.h"

namespace pinbad::report {

// A report's newest events, in a form that is quick to add to: a cell of measures for each row touched, and a list of
// the samples for its histograms. freeze() turns them into a chunk. Not thread-safe.
class Tally {
 public:
  // For freeze(), shared by all tallies.
  struct Scratch {
    std::vector<RowId> rows;           // The rows that have a cell, ascending.
    std::vector<std::uint32_t> cells;  // The cell of each of those rows.
    std::vector<std::uint32_t> ends;   // By cell: where its next sample goes in one of `samples`.
    std::vector<std::vector<Sample>> samples;
  };

  Tally(const ReportSpec& spec, RowTable& rows, MemoryBudget& memory);

  // Gives the row a cell. Requires that it has none.
  [[nodiscard]] std::uint32_t open_cell(RowId row);

  // Adds each event to the cell at the same place in `cells`. A request's timers must all come in one call.
  void add(Batch& batch, std::span<const std::uint32_t> events, std::span<const std::uint32_t> cells);

  // After add(), for the measures that count by this condition: `verdicts` are its own on those events.
  void count_verdicts(std::size_t condition, std::span<const Verdict> verdicts, std::span<const std::uint32_t> cells);

  [[nodiscard]] bool empty() const { return cell_count_ == 0; }
  [[nodiscard]] bool is_full() const;

  // Adds the cells to the rows' totals and to `writer`, and starts again. Requires !empty().
  void freeze(Scratch& scratch, ChunkWriter& writer);

  // Frees the buffers that it keeps for the next events. Requires empty().
  void release_memory();

 private:
  class Pass;

  void add_amounts(Batch& batch, std::span<const std::uint32_t> events, std::span<const std::uint32_t> cells);
  template <std::size_t kSums, bool kCountsRequests>
  void add_first_amounts(Batch& batch, std::span<const std::uint32_t> events, const std::uint32_t* cells);
  void add_amount(std::size_t index, Batch& batch, std::span<const std::uint32_t> events, const std::uint32_t* cells);
  void sort_samples(Scratch& scratch) const;

  const ReportSpec& spec_;
  RowTable& rows_;
  const std::size_t stride_;
  const std::size_t first_sums_;                 // How many measures after the count are plain sums, up to a limit.
  std::pmr::vector<std::uint64_t> cells_;        // For each: the measures, and the last request that reached it.
  std::pmr::vector<std::uint32_t> cell_events_;  // For each, how many it has had.
  std::pmr::vector<std::uint32_t> event_cells_;  // By event, and then spare room.
  std::pmr::vector<std::pmr::vector<Sample>> samples_;  // Likewise, for each histogram.
  std::pmr::vector<std::uint64_t> touched_;             // A bit for each row with a cell.
  std::size_t event_count_ = 0;
  std::uint32_t cell_count_ = 0;
  std::uint64_t pass_count_ = 0;
};

}  // namespace pinbad::report
