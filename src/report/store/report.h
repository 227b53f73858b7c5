#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pinbad/report/builder.h"
#include "report/input/batch.h"
#include "report/store/row_table.h"
#include "report/store/slices.h"
#include "report/store/tally.h"

namespace pinbad::report {

// What all reports share.
struct Workspace {
  Dictionary dictionary;
  ChunkWriter writer;
  Tally::Scratch tally_scratch;
  std::vector<std::uint32_t> events;
  std::vector<std::uint32_t> hashes;
  std::vector<std::uint32_t> cells;
  std::uint64_t overflow_events = 0;
  std::uint64_t slices_retired_early = 0;
};

// The running state of one ReportSpec. An event finds its row and goes into the tally; the tally freezes into chunks;
// chunks make up slices; slices expire. Not thread-safe: the builder's lock guards it.
class LiveReport {
 public:
  // `spec` and `workspace` must outlive it.
  LiveReport(const ReportSpec& spec, Workspace& workspace, std::uint64_t serial, Moment since, Instant now);

  // Keys beyond the first `new_rows_max` new ones go to the other row.
  void add(Batch& batch, std::size_t new_rows_max);

  // Closes and expires slices. No event from before `now` should come later.
  void advance(Moment now);

  // When memory is short: first this, which loses nothing.
  void compact();

  // Then, as the last resort, this. False if there is nothing more to give.
  bool give_up_oldest(Instant now);

  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot(const Wanted& wanted, Instant now);
  [[nodiscard]] ReportStats stats(Instant now);

  [[nodiscard]] const RowTable& rows() const { return rows_; }
  [[nodiscard]] std::size_t bytes() const {
    return rows_.bytes() + tally_.bytes() + slices_.bytes();
  }  // Without words.

 private:
  void add_requests(Batch& batch, std::uint32_t begin, std::uint32_t end);
  void find_cells(Batch& batch);
  template <std::size_t KeyCount>
  void find_cells(std::span<const WordId* const, KeyCount> columns);
  [[nodiscard]] std::uint32_t admit(RowId row, std::span<const WordId* const> key_columns, std::uint32_t event);
  [[nodiscard]] bool has_room_for(RowId row);
  void close_slice(Moment now);
  void freeze();

  const ReportSpec& spec_;
  Workspace& workspace_;
  const Instant started_;
  RowTable rows_;
  Tally tally_;
  Slices slices_;
  ReportStats stats_;
  std::size_t new_rows_left_ = 0;
  std::size_t keys_in_step_ = 0;
  std::size_t new_rows_in_step_ = 0;
  std::vector<WordId> new_keys_;
};

// What a ReportRef points to.
class Report {
 public:
  explicit Report(ReportSpec report_spec) : spec(std::move(report_spec)) {}

  const ReportSpec spec;

  // Guarded by the builder's lock.
  enum class Stage : std::uint8_t { idle, wanted, replaying, current };
  Stage stage = Stage::idle;
  std::optional<LiveReport> live;  // From `replaying` on.
};

}  // namespace pinbad::report
