#include "report/store/slices.h"

#include <algorithm>
#include <array>

namespace pinbad::report {
namespace {

template <typename TimePoint>
TimePoint round_down(TimePoint time, Duration unit) {
  return time - (time.time_since_epoch() % unit + unit) % unit;
}

}  // namespace

Instant WindowGrid::slice_start(Instant instant) const { return round_down(instant, slice_); }

Slices::Slices(const Retention& retention, Shape shape, RowTable& rows, ChunkWriter& writer, Moment since)
    : retention_(retention),
      grid_(retention.length),
      shape_(shape),
      rows_(rows),
      writer_(writer),
      open_{.start = since.instant, .end = grid_.slice_end(since.instant)},
      last_seen_(since),
      since_(since.instant) {
  if (is_timeline()) open_.label = round_down(since.wall, retention.step);
}

bool Slices::is_due(Moment now) {
  if (!is_timeline()) return retention_.kind == Retention::Kind::window && now.instant >= open_.end;
  // When the wall clock steps back, the open step waits for it, so that labels never repeat; but not for ever.
  if (now.wall >= open_.label + retention_.step || now.instant - open_.start > retention_.length + retention_.step)
    return true;
  if (now.instant >= last_seen_.instant) last_seen_ = now;
  return false;
}

void Slices::close(Moment now) {
  merge_open(0);
  if (!open_chunks_.empty()) open_.chunk = open_chunks_.front();
  open_chunks_.clear();
  ++open_number_;
  if (is_timeline()) return close_step(now);
  if (open_.chunk) fine_.push_back(open_);
  open_ = {.start = grid_.slice_start(now.instant), .end = grid_.slice_end(now.instant)};
}

void Slices::close_step(Moment now) {
  // Each edge is placed by the offset between the clocks that held on its side, since the wall clock may have stepped.
  const WallTime next_label = open_.label + retention_.step;
  const Instant latest = std::max(now.instant, open_.start);
  open_.end = std::clamp(last_seen_.instant + (next_label - last_seen_.wall), open_.start, latest);
  open_.covered = open_.end - open_.start;
  const Duration jitter = std::min<Duration>(std::chrono::milliseconds(20), retention_.step / 50);
  if (std::chrono::abs(open_.covered - retention_.step) <= jitter) open_.covered = retention_.step;
  fine_.push_back(open_);

  const WallTime label = std::max(round_down(now.wall, retention_.step), next_label);
  open_ = {.start = std::clamp(now.instant - (now.wall - label), open_.end, latest), .label = label};
  last_seen_ = now;
}

void Slices::add(ChunkRef chunk) {
  bytes_ += chunk->bytes();
  open_chunks_.push_back(std::move(chunk));
  // Frequent reads make many small chunks. The first, which is the largest, joins in only once they outweigh it.
  constexpr std::size_t kOpenChunksMax = 16;
  if (open_chunks_.size() < kOpenChunksMax) return;
  merge_open(1);
  if (open_chunks_[1]->bytes() * 2 >= open_chunks_[0]->bytes()) merge_open(0);
}

void Slices::merge_open(std::size_t first) {
  if (open_chunks_.size() <= first) return;
  open_chunks_[first] = merge(std::span(open_chunks_).subspan(first));
  open_chunks_.resize(first + 1);
}

ChunkRef Slices::merge(std::span<const ChunkRef> chunks) {
  ChunkRef merged = writer_.merge(chunks, shape_);
  for (const ChunkRef& chunk : chunks) bytes_ -= chunk->bytes();
  bytes_ += merged->bytes();
  return merged;
}

// How many of the oldest fine slices go now: one, or all those that make up a coarse step.
std::size_t Slices::expired_fine_count(Instant now) const {
  if (fine_.empty()) return 0;
  if (!is_timeline()) return fine_.front().start < grid_.cutoff(now) ? 1 : 0;
  const auto is_old = [&](const Slice& slice) { return slice.end <= now - retention_.length; };
  if (!is_old(fine_.front())) return 0;
  if (!has_coarse_steps()) return 1;
  const WallTime next_label = round_down(fine_.front().label, retention_.coarse_step) + retention_.coarse_step;
  const auto end = std::ranges::lower_bound(fine_, next_label, {}, &Slice::label);
  return open_.label >= next_label && is_old(end[-1]) ? static_cast<std::size_t>(end - fine_.begin()) : 0;
}

bool Slices::has_expired(Instant now) const {
  return expired_fine_count(now) > 0 || (!coarse_.empty() && coarse_.front().end <= now - retention_.coarse_length);
}

void Slices::expire(Instant now) {
  while (has_expired(now)) {
    const std::size_t count = expired_fine_count(now);
    if (count > 0 && has_coarse_steps()) {
      coarsen(count);
    } else {
      drop_front(count > 0 ? fine_ : coarse_);
    }
  }
}

void Slices::coarsen(std::size_t count) {
  Slice step{.start = fine_.front().start, .label = round_down(fine_.front().label, retention_.coarse_step)};
  std::vector<ChunkRef> chunks;
  for (; count > 0; --count, fine_.pop_front()) {
    step.end = fine_.front().end;
    step.covered += fine_.front().covered;
    if (fine_.front().chunk) chunks.push_back(fine_.front().chunk);
  }
  if (!chunks.empty()) step.chunk = keep_largest(merge(chunks));
  coarse_.push_back(step);
}

// Holds a coarse step to the same number of keys as a fine one: those with the fewest events go to the other row.
ChunkRef Slices::keep_largest(const ChunkRef& chunk) {
  if (chunk->size() <= retention_.keys_max + 1) return chunk;
  const RowId other = rows_.other();
  std::vector<Sum> sums(shape_.sums);
  std::vector<std::pair<Sum, std::size_t>> ranked;
  for (std::size_t cell = 0; cell < chunk->size(); ++cell) {
    chunk->read_sums(cell, sums);
    ranked.emplace_back(chunk->rows()[cell] == other ? 0 : sums[0], cell);
  }
  std::ranges::sort(ranked, std::greater());
  const std::span kept = std::span(ranked).first(retention_.keys_max);
  std::ranges::sort(kept, {}, &decltype(ranked)::value_type::second);

  std::vector<ChunkWriter::CellRef> folded;
  for (const auto& [count, cell] : std::span(ranked).subspan(kept.size())) folded.push_back({chunk.get(), cell});
  writer_.add_cell(other, folded, shape_);
  const ChunkRef rest = writer_.finish(shape_);
  rest->read_sums(0, sums);
  rows_.add<Sum>(other, sums);
  for (const ChunkWriter::CellRef& cell : folded) {
    chunk->read_sums(cell.cell, sums);
    rows_.subtract(chunk->rows()[cell.cell], sums);
  }

  for (const auto& [count, cell] : kept) {
    const ChunkWriter::CellRef only{chunk.get(), cell};
    writer_.add_cell(chunk->rows()[cell], {&only, 1}, shape_);
  }
  const ChunkRef result = writer_.merge(std::array{writer_.finish(shape_), rest}, shape_);
  bytes_ += result->bytes() - chunk->bytes();
  return result;
}

void Slices::drop_front(std::deque<Slice>& slices) {
  if (const ChunkRef& chunk = slices.front().chunk) {
    rows_.subtract(*chunk);
    bytes_ -= chunk->bytes();
  }
  since_ = std::max(since_, slices.front().end);
  slices.pop_front();
}

void Slices::retire_oldest(Instant now) {
  for (auto* slices : {&coarse_, &fine_}) {
    while (!slices->empty()) {
      const bool had_events = slices->front().chunk != nullptr;
      drop_front(*slices);
      retired_until_ = since_;
      if (had_events) return;
    }
  }
  for (const ChunkRef& chunk : open_chunks_) rows_.subtract(*chunk);
  open_chunks_.clear();
  bytes_ = 0;
  retired_until_ = since_ = open_.start = now;
}

Duration Slices::covered(Instant now) const {
  const Instant start = retention_.kind == Retention::Kind::window ? std::max(since_, grid_.cutoff(now)) : since_;
  return std::max(now - start, Duration(0));
}

bool Slices::is_shortened(Instant now) const {
  return retired_until_ > now - std::max(retention_.length, retention_.coarse_length);
}

std::vector<ChunkRef> Slices::chunks() const {
  std::vector<ChunkRef> chunks = open_chunks_;
  for (const Slice& slice : fine_) chunks.push_back(slice.chunk);
  return chunks;
}

std::vector<Step> Slices::steps(Instant now) {
  // A step that has only just begun still gets a length that a rate can be divided by.
  const auto at_least_1ms = [](Duration covered) { return std::max<Duration>(covered, std::chrono::milliseconds(1)); };
  std::vector<Step> steps;
  for (const auto* slices : {&coarse_, &fine_}) {
    for (const Slice& slice : *slices) {
      if (slice.chunk)
        steps.push_back({slice.label, at_least_1ms(slice.covered), true, slices == &coarse_, slice.chunk});
    }
  }
  merge_open(0);
  if (!open_chunks_.empty())
    steps.push_back({open_.label, at_least_1ms(now - open_.start), false, false, open_chunks_.front()});
  return steps;
}

}  // namespace pinbad::report
