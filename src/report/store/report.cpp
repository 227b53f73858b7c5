#include "report/store/report.h"

#include <absl/container/inlined_vector.h>

#include "report/input/selection.h"
#include "report/read/row_copier.h"

namespace pinbad::report {
namespace {

// Adds the thread's CPU time during its life to a total.
class CpuMeter {
 public:
  explicit CpuMeter(Duration& total) : total_(total) {}
  CpuMeter(const CpuMeter&) = delete;
  CpuMeter& operator=(const CpuMeter&) = delete;
  ~CpuMeter() { total_ += thread_cpu_time() - start_; }

 private:
  Duration& total_;
  const Duration start_ = thread_cpu_time();
};

}  // namespace

LiveReport::LiveReport(const ReportSpec& spec, Workspace& workspace, std::uint64_t serial, Moment since, Instant now)
    : spec_(spec),
      workspace_(workspace),
      started_(now),
      rows_(workspace.dictionary, spec.keys.size(), spec.sums.size()),
      tally_(spec, rows_),
      slices_(spec.retention, {spec.sums.size(), spec.histograms.size()}, rows_, workspace.writer, since),
      stats_{.started = true, .serial = serial, .lacking_key = std::vector<std::uint64_t>(spec.keys.size())} {}

void LiveReport::add(Batch& batch, std::size_t new_rows_max) {
  const CpuMeter meter(stats_.cpu);
  new_rows_left_ = new_rows_max;
  std::uint32_t begin = 0;
  for (const Batch::Run& run : batch.runs()) {
    if (!slices_.is_due(run.arrival)) continue;
    add_requests(batch, std::exchange(begin, run.first_request), run.first_request);
    close_slice(run.arrival);
  }
  add_requests(batch, begin, batch.request_count());
  if (tally_.is_full()) freeze();
}

void LiveReport::add_requests(Batch& batch, std::uint32_t begin, std::uint32_t end) {
  select_events(spec_, batch, begin, end, stats_, workspace_.events);
  if (workspace_.events.empty()) return;
  find_cells(batch);
  tally_.add(batch, workspace_.events, workspace_.cells);
}

void LiveReport::find_cells(Batch& batch) {
  absl::InlinedVector<const WordId*, 8> columns;
  for (const Field& key : spec_.keys) columns.push_back(batch.words(spec_.source, key).data());
  const std::span<const WordId* const> all(columns.data(), columns.size());
  workspace_.hashes.resize(workspace_.events.size());
  workspace_.cells.resize(workspace_.events.size());
  // With the usual numbers of keys known to the compiler, the loops over them disappear.
  switch (all.size()) {
    case 0:
      return find_cells(all.first<0>());
    case 1:
      return find_cells(all.first<1>());
    case 2:
      return find_cells(all.first<2>());
    case 3:
      return find_cells(all.first<3>());
    default:
      return find_cells(all);
  }
}

template <std::size_t KeyCount>
void LiveReport::find_cells(std::span<const WordId* const, KeyCount> columns) {
  const std::span<const std::uint32_t> events = workspace_.events;
  std::uint32_t* const hashes = workspace_.hashes.data();
  std::uint32_t* const cells = workspace_.cells.data();
  for (std::size_t i = 0; i < events.size(); ++i) {
    std::uint32_t hash = 0;
    for (const WordId* words : columns) hash = RowTable::mix(hash, words[events[i]]);
    hashes[i] = hash;
  }

  constexpr std::size_t kLookAhead = 12;
  const bool looks_ahead = rows_.is_large();
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (looks_ahead && i + 2 * kLookAhead < events.size()) {
      rows_.prefetch_slot(hashes[i + 2 * kLookAhead]);
      rows_.prefetch_row(hashes[i + kLookAhead]);
    }
    const std::uint32_t event = events[i];
    const RowId row = rows_.find(hashes[i], [&](const WordId* keys) {
      WordId difference = 0;
      for (const WordId* words : columns) difference |= *keys++ ^ words[event];
      return difference == 0;
    });
    const std::uint32_t cell = row == kNoId ? kNoId : rows_.marks(row).cell;
    cells[i] = cell != kNoId ? cell : admit(row, columns, event);
  }
}

// Gives a cell to an event whose row has none or, if it is kNoId, does not exist.
std::uint32_t LiveReport::admit(RowId row, std::span<const WordId* const> key_columns, std::uint32_t event) {
  if (!spec_.keys.empty() && !has_room_for(row)) {
    ++stats_.overflow_events;
    ++workspace_.overflow_events;
    row = rows_.other();
    if (rows_.marks(row).cell != kNoId) return rows_.marks(row).cell;
  } else if (row == kNoId) {
    new_keys_.clear();
    for (const WordId* column : key_columns) new_keys_.push_back(column[event]);
    row = rows_.insert(new_keys_);
  }
  rows_.marks(row).slice = slices_.open_number();
  return tally_.open_cell(row);
}

// Takes the room, if there is any.
bool LiveReport::has_room_for(RowId row) {
  const Retention& retention = spec_.retention;
  const bool is_new = row == kNoId;
  if (is_new && new_rows_left_ == 0) return false;
  if (is_new && retention.kind == Retention::Kind::forever && rows_.size() >= retention.keys_max) return false;
  if (retention.kind == Retention::Kind::timeline && (is_new || rows_.marks(row).slice != slices_.open_number())) {
    // Half of each step is kept for keys that the timeline knows, so that a flood of names cannot crowd them out.
    if (keys_in_step_ >= retention.keys_max || (is_new && new_rows_in_step_ * 2 >= retention.keys_max)) return false;
    ++keys_in_step_;
    new_rows_in_step_ += is_new ? 1 : 0;
  }
  new_rows_left_ -= is_new ? 1 : 0;
  return true;
}

void LiveReport::advance(Moment now) {
  const bool is_due = slices_.is_due(now);
  if (!is_due && !slices_.has_expired(now.instant)) return;
  const CpuMeter meter(stats_.cpu);
  if (is_due) close_slice(now);
  slices_.expire(now.instant);
}

void LiveReport::close_slice(Moment now) {
  if (tally_.empty()) tally_.release_memory();
  freeze();
  slices_.close(now);
  keys_in_step_ = new_rows_in_step_ = 0;
}

void LiveReport::freeze() {
  if (!tally_.empty()) slices_.add(tally_.freeze(workspace_.tally_scratch, workspace_.writer));
}

void LiveReport::compact() {
  freeze();
  tally_.release_memory();
}

bool LiveReport::give_up_oldest(Instant now) {
  if (slices_.bytes() == 0 || spec_.retention.kind == Retention::Kind::forever) return false;
  slices_.retire_oldest(now);
  ++stats_.slices_retired_early;
  ++workspace_.slices_retired_early;
  return true;
}

ReportStats LiveReport::stats(Instant now) {
  ReportStats stats = stats_;
  stats.uptime = now - started_;
  stats.covered = slices_.covered(now);
  stats.rows = rows_.size();
  stats.bytes = bytes() + rows_.key_text_bytes();
  if (spec_.keys.empty()) {
    freeze();
    stats.keyless_count = static_cast<std::uint64_t>(rows_.total(0));
  }
  return stats;
}

std::shared_ptr<const Snapshot> LiveReport::snapshot(const Wanted& wanted, Instant now) {
  if (!tally_.empty()) {
    const CpuMeter meter(stats_.cpu);
    freeze();
  }
  auto snapshot = std::make_shared<Snapshot>();
  RowCopier(rows_, workspace_.dictionary, *snapshot).copy(wanted);

  const std::vector<RowId>& ids = snapshot->ids_;
  if (spec_.retention.kind == Retention::Kind::timeline) {
    snapshot->steps_ = slices_.steps(now);
    snapshot->rows_by_id_.resize(rows_.id_limit());
    for (std::uint32_t row = 0; row < ids.size(); ++row) snapshot->rows_by_id_[ids[row]] = row;
  } else if (wanted.histograms) {
    snapshot->chunks_ = slices_.chunks();
  }
  snapshot->covered_ = slices_.covered(now);
  snapshot->overflowed_ = !spec_.keys.empty() && rows_.has_other();
  snapshot->shortened_ = slices_.is_shortened(now);
  return snapshot;
}

}  // namespace pinbad::report
