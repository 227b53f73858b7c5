// Compares each script's latest steps with a baseline. One that slides would soon take a slowdown in, so several are
// tried, and among them the time before each open incident.
#include <algorithm>
#include <cmath>
#include <map>

#include "catalog/compile/comment.h"
#include "catalog/compile/view.h"
#include "catalog/tables/listing.h"
#include "pinbad/base/evidence.h"
#include "pinbad/incident/monitor.h"
#include "pinbad/report/portable_step.h"

namespace pinbad::catalog {
namespace {

constexpr int kRecentSteps = 6;
constexpr int kBaselineSteps = 90;
constexpr std::array kEarlierEnds{84, 36, 12};  // Of shorter baselines with the same start, in steps ago.
constexpr std::size_t kIncidentsTried = 4;      // The oldest that may concern the script.

// Some consecutive steps, by their index.
struct Period {
  std::size_t begin = 0;
  std::size_t end = 0;
  double seconds = 0;
};

// What one script did in a period.
struct Side {
  double seconds = 0;
  double requests = 0;
  double errors = 0;
  std::vector<Bin> times;

  [[nodiscard]] std::optional<double> rate() const {
    return seconds > 0 ? std::optional(requests / seconds) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> error_share() const {
    return requests > 0 ? std::optional(errors / requests) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> p95() const {
    return requests > 0 ? std::optional(*percentile(times, 95) / 1e6) : std::nullopt;
  }
  [[nodiscard]] Ratio slower_than(double micros) const {
    Ratio share{0, requests};
    const std::uint32_t edge = log_scale::bucket_of(micros);
    for (const Bin& bin : times) share.amount += bin.bucket > edge ? static_cast<double>(bin.count) : 0;
    return share;
  }
};

// From 0 for a rise that chance gives some script every minute, to 1 for one that it never gives.
double trust_in_rise(Ratio before, Ratio now) {
  constexpr double kAffectedMin = 5;
  if (now.amount - now.base * before.value() < kAffectedMin) return 0;
  return std::clamp((evidence_of_two_shares(before, now) - 10) / 8, 0.0, 1.0);
}

// 1 for each doubling of p95, and 1 for each 10 points of error share. The constant keeps small times from making large
// ratios.
double harm(const Side& before, const Side& now) {
  if (before.requests == 0 || now.requests == 0) return 0;
  double trust = 0;
  for (const double edge :
       {*percentile(before.times, 50), *percentile(before.times, 90), std::sqrt(*before.p95() * *now.p95()) * 1e6}) {
    trust = std::max(trust, trust_in_rise(before.slower_than(edge), now.slower_than(edge)));
  }
  return trust * std::max(std::log2((*now.p95() + 0.005) / (*before.p95() + 0.005)), 0.0) +
         trust_in_rise({before.errors, before.requests}, {now.errors, now.requests}) * 10 *
             std::max(*now.error_share() - *before.error_share(), 0.0);
}

// A quarter for each doubling or halving of the rate.
double change_of_rate(const Side& before, const Side& now) {
  if (!before.rate() || !now.rate()) return 0;
  return std::abs(std::log2((now.requests + 20) / (*before.rate() * now.seconds + 20))) / 4;
}

struct Regression {
  std::string_view script_name;
  double score;
  std::optional<double> rate, rate_before, p95, p95_before, error_share, error_share_before;
};

class Ranking {
 public:
  Ranking(const StatementRead& read, const report::Snapshot& timeline)
      : read_(read), timeline_(timeline), step_(timeline.spec().retention.step), steps_of_(&read.statement.memory()) {
    const WallTime now = read.sources.clock.wall();
    const std::size_t first = index_of(now - (kRecentSteps + kBaselineSteps) * step_);
    // Until there is history enough, the newer half is compared with the older.
    const std::size_t split = std::max(index_of(now - kRecentSteps * step_), (first + steps_.size()) / 2);
    recent_ = period(split, steps_.size());
    std::size_t begin = first;
    for (const int steps : kEarlierEnds) {
      begin = baseline_parts_.emplace_back(period(begin, std::max(begin, index_of(now - steps * step_)))).end;
    }
    baseline_parts_.push_back(period(begin, split));
    std::vector<bool> is_read(steps_.size());
    std::fill(is_read.begin() + static_cast<std::ptrdiff_t>(first), is_read.end(), true);
    for (const incident::Incident& incident : incidents_->incidents) {
      if (incident.ended || (incident.kind != incident::Kind::slower && incident.kind != incident::Kind::errors))
        continue;
      const Period before = before_incidents_.emplace_back(&incident, baseline_before(incident.started)).second;
      for (std::size_t index = before.begin; index < before.end; ++index) is_read[index] = true;
    }
    for (std::uint32_t index = 0; index < steps_.size(); ++index) {
      if (!is_read[index] || !steps_[index]->chunk) continue;
      for (const report::Cell cell : *steps_[index]->chunk) steps_of_[cell.row()].push_back(index);
    }
  }

  [[nodiscard]] std::vector<Regression> rows() {
    read_.statement.charge(2 * steps_of_.size() * sizeof(Regression));
    std::vector<Regression> rows;
    for (const auto& [row, steps] : steps_of_) {
      read_.statement.check_interrupt();
      if (steps.back() >= baseline_parts_.front().begin) rows.push_back(compare(row));
    }
    std::ranges::sort(rows, {}, [](const Regression& row) { return std::pair(-row.score, row.script_name); });
    return rows;
  }

 private:
  [[nodiscard]] std::size_t index_of(WallTime time) const {
    return std::ranges::lower_bound(steps_, time, {}, &report::Step::time) - steps_.begin();
  }

  [[nodiscard]] Period period(std::size_t begin, std::size_t end) const {
    Period period{begin, end};
    for (std::size_t index = begin; index < end; ++index) period.seconds += to_seconds(steps_[index]->covered);
    return period;
  }

  [[nodiscard]] Period baseline_before(WallTime start) const {
    std::size_t end = index_of(start);
    if (end > 0 && steps_[end - 1]->coarse) --end;  // The start may lie within it.
    std::size_t begin = end;
    for (Duration covered{}; begin > 0 && covered < kBaselineSteps * step_;) covered += steps_[--begin]->covered;
    return period(begin, end);
  }

  // Adds the period to `side`.
  [[nodiscard]] Side side_of(report::RowId row, const Period& period, Side side = {}) {
    side.seconds += period.seconds;
    for (const auto [bucket, count] : side.times) sum_.add(bucket, count);
    for (const std::uint32_t step : steps_of_[row]) {
      if (step < period.begin || step >= period.end) continue;
      const report::Cell cell = steps_[step]->chunk->find(row).value();
      cell.read_amounts(amounts_);
      side.requests += report::to_double(amounts_[report::ReportSpec::kCount]);
      side.errors += report::to_double(amounts_.back());
      sum_.add(cell.histogram(0));
    }
    sum_.take(side.times);
    return side;
  }

  // The usual one comes first.
  [[nodiscard]] std::vector<Side> baselines_of(report::RowId row, std::string_view script) {
    std::vector<Side> sides;
    sides.reserve(baseline_parts_.size() + kIncidentsTried);
    for (const Period& part : baseline_parts_)
      sides.push_back(side_of(row, part, sides.empty() ? Side() : sides.back()));
    std::ranges::reverse(sides);
    const auto names_another = [&](const incident::Key& key) {
      return key.dimension == incident::Dimension::script_name && key.value != script;
    };
    for (const auto& [incident, before] : before_incidents_) {
      if (sides.size() == baseline_parts_.size() + kIncidentsTried) break;
      if (std::ranges::none_of(incident->cause.scope, names_another)) sides.push_back(side_of(row, before));
    }
    return sides;
  }

  [[nodiscard]] Regression compare(report::RowId row) {
    constexpr double kClearlyMore = 0.25;
    const std::string_view script = *timeline_.key(row, 0);
    const Side now = side_of(row, recent_);
    std::vector<Side> baselines = baselines_of(row, script);
    Side& before = baselines.front();
    double worst = harm(before, now);
    for (Side& other : std::span(baselines).subspan(1)) {
      if (const double score = harm(other, now); score > worst + kClearlyMore) {
        worst = score;
        before = std::move(other);
      }
    }
    const double score = std::round((worst + change_of_rate(before, now)) * 1000) / 1000;
    return {script, score, now.rate(), before.rate(), now.p95(), before.p95(), now.error_share(), before.error_share()};
  }

  const StatementRead& read_;
  const report::Snapshot& timeline_;
  const Duration step_;
  const std::shared_ptr<const incident::FinderState> incidents_ = read_.incidents.state();
  const std::vector<const report::Step*> steps_ = report::all_steps(timeline_);
  Period recent_;
  std::vector<Period> baseline_parts_;  // The usual baseline, cut at kEarlierEnds.
  std::vector<std::pair<const incident::Incident*, Period>> before_incidents_;
  std::pmr::map<report::RowId, std::pmr::vector<std::uint32_t>> steps_of_;  // The indexes of those that have each row.
  // Up to that of the errors.
  std::vector<report::Amount> amounts_ =
      std::vector<report::Amount>(timeline_.spec().find(report::count_of_errors(report::Level::request)).value() + 1);
  HistogramSum sum_;
};

}  // namespace

ProviderRef regressions_provider(const Options& options, const Sources& sources) {
  const report::ReportRef timeline =
      acquire_report(compile_timeline("timeline_by_script_name", options)->spec, sources);
  const auto rank = [timeline](const StatementRead& read) {
    return Ranking(read, **std::ranges::find(read.reading.reports, timeline, &report::Snapshot::report)).rows();
  };
  const auto table = Listing<Regression>(rank, {.reports = {timeline}})
                         .add("script_name", &Regression::script_name)
                         .add("score", &Regression::score)
                         .add("req_per_sec", &Regression::rate)
                         .add("req_per_sec_before", &Regression::rate_before)
                         .add("p95", &Regression::p95)
                         .add("p95_before", &Regression::p95_before)
                         .add("error_share", &Regression::error_share)
                         .add("error_share_before", &Regression::error_share_before)
                         .finish();
  table->columns.front().length = pool::kTextBytesMax;
  return table;
}

}  // namespace pinbad::catalog
