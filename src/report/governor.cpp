#include "report/governor.h"

#include <algorithm>

namespace pinbad::report {
namespace {

constexpr std::size_t kNewKeysPercent = 70;
constexpr std::size_t kFullPercent = 90;

// These two are part of the daemon's fixed overhead, so that a small budget still has room for its work.
constexpr std::size_t kFreeDefinitionBytes = 8 * kMiB;
constexpr std::size_t kFreeMergeBytes = 2 * kMiB;

std::size_t less(std::size_t a, std::size_t b) { return a - std::min(a, b); }

}  // namespace

Governor::Governor(std::size_t memory, MemoryBudget& query_memory, Log log)
    : log_(std::move(log)),
      whole_(memory),
      held_(memory),
      definitions_(kFreeDefinitionBytes + memory / 4),
      definitions_in_whole_(whole_, kFreeDefinitionBytes),
      held_in_query_memory_(query_memory) {}

// An event adds at most about 1.7 KiB: a new text, a row and a cell. The ceiling is enough to pay for bringing each
// report into the cache. Twice that saves a twentieth of the counting, but keeps readers waiting under overload.
std::size_t Governor::batch_events() const { return std::clamp<std::size_t>(whole_.limit() / (8 * kKiB), 2048, 32768); }

// A report may grow for as long as it is smaller than four times the room that is left. So the largest is the first to
// stop, and some room always remains for the small ones. After n rows it has bytes + n * row_bytes, and the room is
// room - n * row_bytes; solving for n gives `fair`.
std::size_t Governor::new_rows_max(const Report& report, const InternTable& texts) const {
  constexpr std::size_t kShare = 4;
  constexpr std::size_t kRowOverhead = 168;  // Its marks, and its place in the index, in the tally and in a chunk.
  const std::size_t row_bytes = kRowOverhead + report.spec().keys.size() * sizeof(TextId) +
                                report.spec().measures.size() * sizeof(std::uint64_t) +
                                texts.bytes() / std::max<std::size_t>(texts.size(), 64);
  const std::size_t room = less(mark(kNewKeysPercent), whole_.used());
  const std::size_t fair = less(kShare * room, report.bytes()) / ((kShare + 1) * row_bytes);
  const std::size_t guaranteed = std::max<std::size_t>(whole_.limit() / 256 / row_bytes, 100);
  return std::max(fair, less(guaranteed, report.row_count()));
}

bool Governor::has_room(std::size_t extra, std::size_t running) const {
  return whole_.used() + (running + 1) * less(extra, kFreeMergeBytes) + running * mark(100 - kFullPercent) <=
         mark(kFullPercent);
}

void Governor::make_room(std::span<Report* const> reports, std::size_t extra, Instant now) {
  definitions_in_whole_.resize(definitions_.used());
  limit_holds(now);
  const auto is_full = [&] { return !has_room(extra, 0); };
  if (!is_full()) return;
  for (Report* report : reports) report->compact();

  // History cannot be rebuilt, so timelines give way only once they are most of it.
  const auto weight = [](const Report* report) {
    return report->bytes() / (report->spec().retention.is_timeline() ? 16 : 1);
  };
  for (std::vector candidates(reports.begin(), reports.end()); !candidates.empty() && is_full();) {
    const auto largest = std::ranges::max_element(candidates, {}, weight);
    if (!(*largest)->drop_oldest_slice(now)) {
      candidates.erase(largest);
    } else if (throttle_.admit(now)) {
      log_.warning(
          "pinba_report_memory is full, so the largest reports cover less than their window; see active_reports");
    }
  }
}

// A hold's cost is its size times its age. All whose cost is the mean or more go, so a brief or a small statement is
// spared while a long and large one is there to blame.
bool Governor::limit_holds(Instant now) {
  const MemoryBudget& query_memory = held_in_query_memory_.budget();
  const std::size_t excess = less(held_.used(), less(mark(kFullPercent), whole_.used()));
  held_in_query_memory_.resize(excess);
  if (excess == 0 || (excess <= query_memory.limit() / 2 && query_memory.used() <= query_memory.limit())) return false;

  std::vector<std::pair<double, std::shared_ptr<Hold>>> costs;
  double total = 0;
  for (const std::weak_ptr<Hold>& weak : holds_) {
    if (const std::shared_ptr<Hold> hold = weak.lock(); hold && hold->since < now) {
      total += costs.emplace_back(static_cast<double>(hold->bytes) * to_seconds(now - hold->since), hold).first;
    }
  }
  constexpr double kRounding = 0.999;
  for (const auto& [cost, hold] : costs) {
    if (cost >= total / static_cast<double>(costs.size()) * kRounding) hold->stop.request_stop();
  }
  return true;
}

void Governor::tidy() {
  holds_.remove_if([](const std::weak_ptr<Hold>& hold) { return hold.expired(); });
  constexpr std::size_t kWorthReturning = 8 * kMiB;
  const std::size_t used = whole_.used() + held_.used();
  peak_bytes_ = std::max(peak_bytes_, used);
  if (peak_bytes_ - used < std::max(kWorthReturning, peak_bytes_ / 3)) return;
  peak_bytes_ = used;
  return_free_memory();
}

}  // namespace pinbad::report
