#pragma once

#include <deque>
#include <vector>

#include "pinbad/report/snapshot.h"
#include "pinbad/report/spec.h"
#include "report/store/chunk_writer.h"
#include "report/store/row_table.h"

namespace pinbad::report {

// A sliding window moves in 60 slices. Their edges depend on its length alone, so that everything with the same window
// holds the same requests.
class WindowGrid {
 public:
  explicit WindowGrid(Duration window) : window_(window), slice_(std::max(window / 60, Duration(1))) {}

  [[nodiscard]] Instant slice_start(Instant instant) const;
  [[nodiscard]] Instant slice_end(Instant instant) const { return slice_start(instant) + slice_; }

  // The start of the oldest slice that lies wholly within the window.
  [[nodiscard]] Instant cutoff(Instant now) const { return slice_end(now - window_ - Duration(1)); }

 private:
  Duration window_;
  Duration slice_;
};

// A report's chunks, by time. Events go to the open slice, which closes when time passes its end. Invariants:
// - Each counted event is in exactly one chunk, and the rows' totals are the sum of all chunks. So a chunk is
//   subtracted from the rows when, and only when, it is dropped.
// - Slices never overlap, and age on the monotonic clock, also where the wall clock gives them their edges.
// - A timeline's slices are its steps. Their labels ascend strictly, and a closed one has at most one chunk. An old
//   one is merged into a coarse step before it is dropped, if the timeline has those.
// Not thread-safe.
class Slices {
 public:
  // `spec`, `rows` and `writer` must outlive it.
  Slices(const ReportSpec& spec, RowTable& rows, ChunkWriter& writer, Accounts accounts, Moment since);

  // Whether an event at `now` belongs to a later slice than the open one.
  [[nodiscard]] bool is_due(Moment now);
  void close(Moment now);
  [[nodiscard]] std::uint32_t open_number() const { return open_number_; }  // From 1.

  // Finishes the writer's chunk, and adds it to the open slice. The rows must have its totals already.
  void add_chunk();

  // What a reader must be told about the events of the open slice, for as long as the report holds them.
  void note_overflow() { open_.has_overflow = true; }
  void note_filter_error() { open_.has_filter_error = true; }

  [[nodiscard]] bool has_expired(Instant now) const;
  void expire(Instant now);

  // Drops the oldest slice that holds anything, the open one last. False if there is none.
  bool drop_oldest(Instant now);

  // The memory that it must have for a moment when the open slice closes.
  [[nodiscard]] std::size_t bytes_to_close() const;

  void describe(ReportStats& stats, Instant now) const;
  void share(Snapshot& snapshot, Instant now);  // Fills in its steps, or its chunks.

 private:
  using Chunks = std::vector<Owned<Chunk>>;

  struct Slice {
    Instant start;
    Instant end;
    Duration covered{};
    WallTime label;
    Chunks chunks;  // None if it had no events.
    bool has_overflow = false;
    bool has_filter_error = false;
  };

  [[nodiscard]] bool has_coarse_steps() const { return retention_.coarse_length > retention_.length; }
  [[nodiscard]] std::size_t expired_fine_count(Instant now) const;
  void merge(Chunks& chunks, std::size_t first = 0);
  void close_step(Moment now);
  void coarsen(std::size_t count);
  void keep_largest(Slice& step);
  void drop_front(std::pmr::deque<Slice>& slices);

  const ReportSpec& spec_;
  const Retention& retention_;
  const WindowGrid grid_;
  RowTable& rows_;
  ChunkWriter& writer_;
  const Accounts accounts_;

  std::pmr::deque<Slice> coarse_;
  std::pmr::deque<Slice> fine_;
  Slice open_;
  std::uint32_t open_number_ = 1;
  Moment last_seen_;
  Instant since_;  // No event since then is missing, but for those that expired.
  Instant dropped_until_ = Instant::min();
};

}  // namespace pinbad::report
