#include "report/store/tally.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/container/inlined_vector.h>

namespace pinbad::report {
namespace {

void write_histogram(std::span<const Tally::Sample> samples, ChunkWriter& writer) {
  if (samples.size() == 1) return writer.add_histogram(std::array{Bin{samples[0].bucket, samples[0].weight}});
  for (const Tally::Sample sample : samples) writer.samples.add(sample.bucket, sample.weight);
  writer.samples.take(writer.bins);
  writer.add_histogram(writer.bins);
}

}  // namespace

Tally::Tally(const ReportSpec& spec, RowTable& rows)
    : spec_(spec), rows_(rows), stride_(spec.sums.size() + 1), samples_(spec.histograms.size()) {}

std::uint32_t Tally::open_cell(RowId row) {
  if (row / 64 >= touched_.size()) touched_.resize(rows_.id_limit() / 64);
  touched_[row / 64] |= std::uint64_t{1} << row % 64;
  return rows_.marks(row).cell = cell_count_++;
}

void Tally::add(Batch& batch, std::span<const std::uint32_t> events, std::span<const std::uint32_t> cells) {
  cells_.resize(cell_count_ * stride_);
  add_sums(batch, events, cells);
  const std::size_t before = cell_of_event_.size();
  cell_of_event_.insert(cell_of_event_.end(), cells.begin(), cells.end());
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    const std::uint32_t* buckets = batch.buckets(spec_.source, spec_.histograms[i]).data();
    const std::uint64_t* weights = batch.numbers(spec_.source, spec_.histograms[i].weight).data();
    samples_[i].resize(before + events.size());
    std::ranges::transform(events, &samples_[i][before], [&](std::uint32_t event) {
      return Sample{buckets[event], static_cast<std::uint32_t>(weights[event])};
    });
  }
}

void Tally::add_sums(Batch& batch, std::span<const std::uint32_t> events, std::span<const std::uint32_t> cells) {
  struct Addend {
    const std::uint64_t* values;
    std::size_t index;
  };
  absl::InlinedVector<Addend, 8> per_event;
  absl::InlinedVector<Addend, 8> per_request;
  const bool counts_requests_once = spec_.sums.front() == Attribute::distinct_request;
  for (std::size_t i = 1; i < spec_.sums.size(); ++i) {
    const Addend addend{batch.numbers(spec_.source, spec_.sums[i]).data(), i};
    (counts_requests_once && !is_of_timer(spec_.sums[i]) ? per_request : per_event).push_back(addend);
  }

  const std::span<const Addend> always(per_event.data(), per_event.size());
  const std::span<const Addend> once(per_request.data(), per_request.size());
  const std::uint32_t* requests = counts_requests_once ? batch.timer_requests().data() : nullptr;
  const std::uint64_t call = ++call_count_ << 32U;  // Tells this call's requests from those of other batches.
  const std::size_t stride = stride_;
  std::uint64_t* const first_cell = cells_.data();
  for (std::size_t i = 0; i < events.size(); ++i) {
    const std::uint32_t event = events[i];
    std::uint64_t* cell = first_cell + cells[i] * stride;
    for (const Addend addend : always) cell[addend.index] += addend.values[event];
    std::uint64_t is_first = 1;
    if (requests != nullptr) {
      const std::uint64_t request = call | requests[event];
      is_first = std::exchange(cell[stride - 1], request) != request ? 1 : 0;
      for (const Addend addend : once) cell[addend.index] += addend.values[event] * is_first;
    }
    cell[0] += is_first;
  }
}

// The bounds keep the samples small and the 64-bit sums from overflowing; between them, each cell that a freeze must
// write is paid for by several events.
bool Tally::is_full() const {
  return cell_of_event_.size() >= std::clamp<std::size_t>(8 * std::size_t{cell_count_}, 32 * 1024, 256 * 1024) ||
         cell_count_ >= 64 * 1024;
}

// A counting sort into the order of rows.
void Tally::sort_samples(Scratch& scratch) const {
  scratch.samples.resize(std::max(scratch.samples.size(), samples_.size()));
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    scratch.ends.assign(cell_count_, 0);
    std::uint32_t* const ends = scratch.ends.data();
    for (const std::uint32_t cell : cell_of_event_) ++ends[cell];
    std::uint32_t start = 0;
    for (const std::uint32_t cell : scratch.cells) start += std::exchange(ends[cell], start);

    scratch.samples[i].resize(std::max<std::size_t>(scratch.samples[i].size(), start));
    Sample* const sorted = scratch.samples[i].data();
    const Sample* sample = samples_[i].data();
    for (const std::uint32_t cell : cell_of_event_) sorted[ends[cell]++] = *sample++;
  }
}

ChunkRef Tally::freeze(Scratch& scratch, ChunkWriter& writer) {
  scratch.rows.resize(cell_count_);
  scratch.cells.resize(cell_count_);
  for_each_bit(touched_, [next = scratch.rows.data()](RowId row) mutable { *next++ = row; });
  std::ranges::transform(scratch.rows, scratch.cells.begin(),
                         [this](RowId row) { return std::exchange(rows_.marks(row).cell, kNoId); });
  sort_samples(scratch);

  constexpr std::size_t kLookAhead = 8;
  const Shape shape{spec_.sums.size(), samples_.size()};
  std::uint32_t first_sample = 0;
  for (std::size_t i = 0; i < cell_count_; ++i) {
    if (i + kLookAhead < cell_count_) __builtin_prefetch(&cells_[scratch.cells[i + kLookAhead] * stride_]);
    const std::uint32_t cell = scratch.cells[i];
    if (shape.histograms > 0) {
      const std::uint32_t first = std::exchange(first_sample, scratch.ends[cell]);
      for (std::size_t h = 0; h < shape.histograms; ++h)
        write_histogram({&scratch.samples[h][first], first_sample - first}, writer);
    }
    const std::span<const std::uint64_t> sums(&cells_[cell * stride_], shape.sums);
    writer.end_cell(scratch.rows[i], sums);
    rows_.add(scratch.rows[i], sums);
  }

  // Memory is kept for the next round, unless it is far more than this one needed.
  const std::size_t needed = cells_.size() * sizeof(std::uint64_t) + cell_of_event_.size() * sizeof(Sample);
  cells_.clear();
  cell_of_event_.clear();
  for (std::vector<Sample>& samples : samples_) samples.clear();
  touched_.clear();
  cell_count_ = 0;
  if (bytes() > 16 * needed) release_memory();
  return writer.finish(shape);
}

void Tally::release_memory() {
  cells_.shrink_to_fit();
  cell_of_event_.shrink_to_fit();
  for (std::vector<Sample>& samples : samples_) samples.shrink_to_fit();
  touched_.shrink_to_fit();
}

std::size_t Tally::bytes() const {
  std::size_t bytes = (cells_.capacity() + touched_.capacity()) * sizeof(std::uint64_t) +
                      cell_of_event_.capacity() * sizeof(std::uint32_t);
  for (const std::vector<Sample>& samples : samples_) bytes += samples.capacity() * sizeof(Sample);
  return bytes;
}

}  // namespace pinbad::report
