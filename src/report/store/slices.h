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

// A report's chunks, by time. The newest slice is open; the oldest is subtracted from the rows when it expires.
// Slices age on the monotonic clock, also where the wall clock gives them their edges. Not thread-safe.
class Slices {
 public:
  Slices(const Retention& retention, Shape shape, RowTable& rows, ChunkWriter& writer, Moment since);

  // Whether an event at `now` belongs to a later slice than the open one.
  [[nodiscard]] bool is_due(Moment now);
  void close(Moment now);
  [[nodiscard]] std::uint32_t open_number() const { return open_number_; }  // From 1.

  // To the open slice. The rows must have its sums already.
  void add(ChunkRef chunk);

  [[nodiscard]] bool has_expired(Instant now) const;
  void expire(Instant now);

  // Gives up the oldest slice that holds anything, the open one last.
  void retire_oldest(Instant now);

  [[nodiscard]] Duration covered(Instant now) const;
  [[nodiscard]] bool is_shortened(Instant now) const;
  [[nodiscard]] std::vector<ChunkRef> chunks() const;  // Not for a timeline.
  [[nodiscard]] std::vector<Step> steps(Instant now);  // Only for a timeline.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Slice {
    Instant start;
    Instant end;
    Duration covered{};
    WallTime label;
    ChunkRef chunk;  // Null if it had no events.
  };

  [[nodiscard]] bool is_timeline() const { return retention_.kind == Retention::Kind::timeline; }
  [[nodiscard]] bool has_coarse_steps() const { return retention_.coarse_length > retention_.length; }
  [[nodiscard]] std::size_t expired_fine_count(Instant now) const;
  [[nodiscard]] ChunkRef merge(std::span<const ChunkRef> chunks);
  void merge_open(std::size_t first);
  void close_step(Moment now);
  void coarsen(std::size_t count);
  [[nodiscard]] ChunkRef keep_largest(const ChunkRef& chunk);
  void drop_front(std::deque<Slice>& slices);

  const Retention retention_;
  const WindowGrid grid_;
  const Shape shape_;
  RowTable& rows_;
  ChunkWriter& writer_;

  std::deque<Slice> coarse_;
  std::deque<Slice> fine_;
  Slice open_;  // Its chunks are `open_chunks_`.
  std::vector<ChunkRef> open_chunks_;
  std::uint32_t open_number_ = 1;
  Moment last_seen_;
  Instant since_;  // No event since then is missing, but for those that expired.
  Instant retired_until_ = Instant::min();
  std::size_t bytes_ = 0;
};

}  // namespace pinbad::report
