#include "report/store/tally.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/container/inlined_vector.h>

#include "pinbad/base/assert.h"

namespace pinbad::report {
namespace {

void write_histogram(std::span<const Tally::Sample> samples, ChunkWriter& writer) {
  if (samples.size() == 1) return writer.add_histogram(std::array{Bin{samples[0].bucket, samples[0].weight}});
  for (const Tally::Sample sample : samples) writer.samples.add(sample.bucket, sample.weight);
  writer.samples.take(writer.bins);
  writer.add_histogram(writer.bins);
}

}  // namespace

Tally::Tally(const ReportSpec& spec, RowTable& rows, MemoryBudget& memory)
    : spec_(spec),
      rows_(rows),
      stride_(spec.measures.size() + 1),
      cells_(&memory),
      samples_(spec.histograms.size(), &memory),
      touched_(&memory) {}

std::uint32_t Tally::open_cell(RowId row) {
  if (row / kPageIds >= touched_.size()) touched_.resize(rows_.page_count());
  touched_[row / kPageIds] |= std::uint64_t{1} << row % kPageIds;
  return rows_.marks(row).cell = cell_count_++;
}

void Tally::add(Batch& batch, std::span<const std::uint32_t> events, std::span<const std::uint32_t> cells) {
  add_amounts(batch, events, cells);
  const std::size_t before = std::exchange(event_count_, event_count_ + events.size());
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    const std::uint32_t* buckets = batch.buckets(spec_.level, spec_.histograms[i]).data();
    const std::uint64_t* weights = batch.numbers(spec_.level, spec_.histograms[i].weight).data();
    if (samples_[i].size() < event_count_) samples_[i].resize(event_count_);
    std::ranges::transform(events, cells, &samples_[i][before], [&](std::uint32_t event, std::uint32_t cell) {
      return CellSample{cell, {buckets[event], static_cast<std::uint32_t>(weights[event])}};
    });
  }
}

void Tally::add_amounts(Batch& batch, std::span<const std::uint32_t> events, std::span<const std::uint32_t> cells) {
  const std::size_t stride = stride_;
  const std::size_t old_end = cells_.size();
  cells_.resize(cell_count_ * stride);
  std::uint64_t* const first_cell = cells_.data();

  // The additive measures, which are nearly all, share their passes over the events. Any other has its own.
  struct Addend {
    const std::uint64_t* values;
    std::size_t index;
  };
  absl::InlinedVector<Addend, 8> per_event;
  absl::InlinedVector<Addend, 8> per_request;
  for (std::size_t index = 0; index < spec_.measures.size(); ++index) {
    const Measure& measure = spec_.measures[index];
    if (measure.only) continue;
    const std::uint64_t* values = batch.numbers(spec_.level, measure.field).data();
    if (measure.is_additive()) {
      (measure.once_per_request ? per_request : per_event).push_back({values, index});
      continue;
    }
    for (std::size_t at = old_end + index; at < cells_.size(); at += stride) cells_[at] = measure.identity();
    for (std::size_t i = 0; i < events.size(); ++i) {
      std::uint64_t& amount = first_cell[cells[i] * stride + index];
      amount = measure.combine(amount, values[events[i]]);
    }
  }

  // With their number known to the compiler, the addends stay in registers, which saves a third.
  const auto add_each = [&]<std::size_t... I>(const Addend* addends, std::index_sequence<I...>) {
    const std::array all{addends[I]...};
    for (std::size_t i = 0; i < events.size(); ++i) {
      const std::uint32_t event = events[i];
      std::uint64_t* cell = first_cell + cells[i] * stride;
      ((cell[all[I].index] += all[I].values[event]), ...);
    }
  };
  const Addend* next = per_event.data();
  const Addend* const end = next + per_event.size();
  for (; end - next >= 4; next += 4) add_each(next, std::make_index_sequence<4>());
  for (; end - next >= 2; next += 2) add_each(next, std::make_index_sequence<2>());
  if (next != end) add_each(next, std::make_index_sequence<1>());

  const std::uint32_t* requests = batch.timer_requests().data();
  for (const auto [values, index] : per_request) {
    const std::uint64_t pass = ++pass_count_ << 32U;  // Tells this pass's requests from those of earlier ones.
    for (std::size_t i = 0; i < events.size(); ++i) {
      const std::uint32_t event = events[i];
      std::uint64_t* cell = first_cell + cells[i] * stride;
      const std::uint64_t request = pass | requests[event];
      cell[index] += values[event] * (std::exchange(cell[stride - 1], request) != request ? 1 : 0);
    }
  }
}

void Tally::count_verdicts(std::size_t condition, std::span<const Verdict> verdicts,
                           std::span<const std::uint32_t> cells) {
  for (std::size_t index = 0; index < spec_.measures.size(); ++index) {
    const std::optional<Measure::Only> only = spec_.measures[index].only;
    if (!only || only->condition != condition) continue;
    for (std::size_t i = 0; i < cells.size(); ++i)
      cells_[cells[i] * stride_ + index] += verdicts[i] == only->verdict ? 1 : 0;
  }
}

// The bounds keep the samples small and the 64-bit sums from overflowing; between them, each cell that a freeze must
// write is paid for by several events.
bool Tally::is_full() const {
  return event_count_ >= std::clamp<std::size_t>(8 * std::size_t{cell_count_}, 32 * 1024, 256 * 1024) ||
         cell_count_ >= 64 * 1024;
}

// A counting sort into the order of rows.
void Tally::sort_samples(Scratch& scratch) const {
  scratch.samples.resize(std::max(scratch.samples.size(), samples_.size()));
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    scratch.ends.assign(cell_count_, 0);
    std::uint32_t* const ends = scratch.ends.data();
    const auto samples = std::span(samples_[i]).first(event_count_);
    for (const CellSample& sample : samples) ++ends[sample.cell];
    std::uint32_t start = 0;
    for (const std::uint32_t cell : scratch.cells) start += std::exchange(ends[cell], start);

    scratch.samples[i].resize(std::max<std::size_t>(scratch.samples[i].size(), start));
    Sample* const sorted = scratch.samples[i].data();
    for (const auto& [cell, sample] : samples) sorted[ends[cell]++] = sample;
  }
}

void Tally::freeze(Scratch& scratch, ChunkWriter& writer) {
  PINBAD_ASSERT(!empty());
  scratch.rows.resize(cell_count_);
  scratch.cells.resize(cell_count_);
  for_each_bit(touched_, [next = scratch.rows.data()](RowId row) mutable { *next++ = row; });
  std::ranges::transform(scratch.rows, scratch.cells.begin(),
                         [this](RowId row) { return std::exchange(rows_.marks(row).cell, kNoId); });
  sort_samples(scratch);

  constexpr std::size_t kLookAhead = 8;
  std::uint32_t first_sample = 0;
  for (std::size_t i = 0; i < cell_count_; ++i) {
    if (i + kLookAhead < cell_count_) __builtin_prefetch(&cells_[scratch.cells[i + kLookAhead] * stride_]);
    const std::uint32_t cell = scratch.cells[i];
    if (!samples_.empty()) {
      const std::uint32_t first = std::exchange(first_sample, scratch.ends[cell]);
      for (std::size_t h = 0; h < samples_.size(); ++h)
        write_histogram({&scratch.samples[h][first], first_sample - first}, writer);
    }
    const std::span<const std::uint64_t> amounts(&cells_[cell * stride_], spec_.measures.size());
    writer.end_cell(scratch.rows[i], amounts);
    rows_.add(scratch.rows[i], amounts);
  }

  // Memory is kept for the next round, unless it is far more than this one needed.
  const bool is_oversized =
      cells_.capacity() > 16 * cells_.size() || (!samples_.empty() && samples_.front().capacity() > 16 * event_count_);
  cells_.clear();
  touched_.clear();
  event_count_ = 0;
  cell_count_ = 0;
  if (is_oversized) release_memory();
}

void Tally::release_memory() {
  PINBAD_ASSERT(empty());
  cells_.shrink_to_fit();
  for (std::pmr::vector<CellSample>& samples : samples_) {
    samples.clear();
    samples.shrink_to_fit();
  }
  touched_.shrink_to_fit();
}

}  // namespace pinbad::report
