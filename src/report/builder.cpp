#include "pinbad/report/builder.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "pinbad/base/memory.h"
#include "pinbad/pool/pool.h"
#include "report/budget.h"
#include "report/fair_mutex.h"
#include "report/followers/slow_requests.h"
#include "report/followers/tag_census.h"
#include "report/input/replay.h"
#include "report/store/report.h"

namespace pinbad::report {
namespace {

using std::chrono::milliseconds;
using Stage = Report::Stage;

// Readers that come this soon after a count share it, so that queries in a loop cannot make the batches small.
constexpr Duration kCountReuse = milliseconds(50);
// Under overload a reader waits this long for the builder thread, and then takes what there is.
constexpr Duration kReaderWaitMax = milliseconds(200);
// A reader counts so few itself, to save two wake-ups. It may run at low priority, so it must not hold the lock for
// long.
constexpr std::uint64_t kReaderRequestsMax = 500;

}  // namespace

class Builder::State {
 public:
  State(pool::Pool& pool, const Clock& clock, const BuilderOptions& options, Log log)
      : pool_(pool),
        clock_(clock),
        options_(options),
        log_(std::move(log)),
        grid_(options.window),
        budget_(options.memory),
        slow_requests_(workspace_.dictionary, options.window, options.slow_requests_per_script, options.memory / 16),
        horizon_(clock.moment()),
        progress_(horizon_.instant) {
    publish_usage();
  }

  ~State() {
    for (const ReportRef& report : reports_) report->live.reset();
  }

  ReportRef acquire(const ReportSpec& spec) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(reports_, spec, &Report::spec);
    return found != reports_.end() ? *found : reports_.emplace_back(std::make_shared<Report>(spec));
  }

  Reading read(const ReadRequest& request) {
    std::unique_lock lock(mutex_);
    start_for_reader(request, lock);
    Reading reading{.lag = count_for_reader(lock)};
    for (const auto& [report, wanted] : request.reports) {
      if (request.check_interrupt && !reading.reports.empty()) request.check_interrupt();
      reading.reports.push_back(report->live->snapshot(wanted, horizon_.instant));
      if (request.charge) request.charge(reading.reports.back()->bytes());
    }
    for (const ReportRef& report : request.stats) {
      reading.stats.push_back(report->stage == Stage::current ? report->live->stats(horizon_.instant) : ReportStats{});
    }
    if (request.raw) reading.raw = pool_.snapshot();
    if (request.slow_requests) reading.slow_requests = slow_requests_.list();
    if (request.tags) reading.tags = tags_.list();
    return reading;
  }

  void forget() {
    const std::lock_guard lock(mutex_);
    const Instant asked = clock_.now();
    do {
      count_batch();
    } while (is_behind_ && horizon_.instant <= asked);
    pool_.trim(Instant::max());
    slow_requests_.expire_before(Instant::max());
    replay_.reset();
    for (Report* report : live_reports()) {
      const bool is_kept = report->stage == Stage::current && report->spec.retention.kind == Retention::Kind::forever;
      if (!is_kept) restart(*report, horizon_, Stage::current);
    }
    publish_usage();
  }

  void catch_up() {
    while (true) {
      const std::lock_guard lock(mutex_);
      if (!step()) return;
    }
  }

  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      std::stop_source alarm = alarm_.emplace();
      const bool may_rest = !step();
      lock.unlock();
      counted_.notify_all();
      if (may_rest) {
        const std::stop_callback on_stop(stop, [&] { alarm.request_stop(); });
        pool_.wait_for_backlog(std::chrono::seconds(1), alarm.get_token());
      }
      lock.lock();
    }
    alarm_.reset();
    counted_.notify_all();
  }

  BuilderUsage usage() const {
    const std::lock_guard lock(usage_mutex_);
    return usage_;
  }

  Instant last_progress() const { return progress_.load(std::memory_order_relaxed); }

 private:
  // Does a bounded amount of work, so that the lock is soon free. Returns whether there is more.
  bool step() {
    count_batch();
    if (!replay_) begin_replay();
    if (replay_) continue_replay();
    return is_behind_ || replay_ || !reports_in(Stage::wanted).empty();
  }

  // A replay is long, so it is left to the builder thread, which has the higher priority.
  void start_for_reader(const ReadRequest& request, std::unique_lock<FairMutex>& lock) {
    for (const ReadRequest::Part& part : request.reports)
      part.report->stage = std::max(part.report->stage, Stage::wanted);
    const auto is_current = [](const ReadRequest::Part& part) { return part.report->stage == Stage::current; };
    while (!std::ranges::all_of(request.reports, is_current)) {
      if (request.check_interrupt) request.check_interrupt();
      if (alarm_) {
        alarm_->request_stop();
        counted_.wait(lock);
      } else {
        step();
      }
    }
  }

  // Returns how far behind the reports still are.
  Duration count_for_reader(std::unique_lock<FairMutex>& lock) {
    const Instant asked = clock_.now();
    if (!is_behind_ && last_count_ && asked - *last_count_ < kCountReuse) return {};
    if (alarm_ && (is_behind_ || pool_.usage().unread_requests > kReaderRequestsMax)) {
      alarm_->request_stop();
      counted_.wait_for(lock, kReaderWaitMax, [&] { return horizon_.instant >= asked; });
    } else {
      do {
        count_batch();
      } while (is_behind_ && !alarm_);
    }
    return std::max(asked - horizon_.instant, Duration(0));
  }

  std::vector<Report*> live_reports() const {
    std::vector<Report*> live;
    for (const ReportRef& report : reports_) {
      if (report->live) live.push_back(report.get());
    }
    return live;
  }

  std::vector<Report*> reports_in(Stage stage) const {
    std::vector<Report*> found;
    for (const ReportRef& report : reports_) {
      if (report->stage == stage) found.push_back(report.get());
    }
    return found;
  }

  void count_batch() {
    std::erase_if(reports_, [](const ReportRef& report) { return report.use_count() == 1; });
    const std::vector<Report*> current = reports_in(Stage::current);
    Moment reached = clock_.moment();
    ArrivalOrder order(pool_.unread());
    batch_.load(order);
    is_behind_ = !order.empty();

    if (!batch_.runs().empty()) {
      last_count_ = reached.instant;
      const Moment newest = batch_.runs().back().arrival;
      if (is_behind_ || newest.instant > reached.instant) reached = newest;
      feed(current);
      slow_requests_.add(batch_);
      tags_.add(batch_);
      std::vector<pool::Span> spans;
      for (const Batch::Run& run : batch_.runs()) spans.push_back(run.span);
      batch_.clear();
      if (replay_) replay_->append(spans);
      pool_.mark_read(spans);
    }

    if (reached.instant >= horizon_.instant) horizon_ = reached;
    const Instant cutoff = grid_.cutoff(horizon_.instant);
    pool_.trim(cutoff);
    slow_requests_.expire_before(cutoff);
    tags_.expire_before(cutoff);
    advance(current, horizon_);
  }

  void feed(std::span<Report* const> reports) {
    const Dictionary& words = workspace_.dictionary;
    std::size_t used = used_bytes();
    for (Report* report : reports) {
      LiveReport& live = *report->live;
      used -= words.bytes();
      batch_.shed_columns();
      // Its keys are looked at first, so that their length counts in the cost of a row.
      for (const Field& key : report->spec.keys) std::ignore = batch_.words(report->spec.source, key);
      used += words.bytes();

      constexpr std::size_t kRowOverhead = 160;  // Its place in the index, in the tally and in a chunk.
      const Budget::Claim claim{.bytes = live.bytes() + live.rows().key_text_bytes(),
                                .rows = live.rows().size(),
                                .row_bytes = live.rows().row_bytes() + kRowOverhead +
                                             words.bytes() / std::max<std::size_t>(words.size(), 64)};
      const std::size_t new_rows_max = budget_.new_rows_max(claim, used);
      used -= live.bytes() + words.bytes();
      live.add(batch_, new_rows_max);
      used += live.bytes() + words.bytes();
    }
    progress_.store(clock_.now(), std::memory_order_relaxed);
  }

  void advance(std::span<Report* const> reports, Moment now) {
    for (Report* report : reports) report->live->advance(now);
    if (budget_.is_exceeded(used_bytes())) make_room();
    publish_usage();
    progress_.store(clock_.now(), std::memory_order_relaxed);
  }

  void begin_replay() {
    const std::vector<Report*> reports = reports_in(Stage::wanted);
    if (reports.empty()) return;
    Duration length{};
    for (const Report* report : reports) length = std::max(length, report->spec.retention.length);
    const Instant since = replay_.emplace(pool_, horizon_.instant - length).since();
    for (Report* report : reports)
      restart(*report, {since, horizon_.wall - (horizon_.instant - since)}, Stage::replaying);
  }

  // Takes two batches for each that is counted, and so gains on the builder. Where the two meet, the reports become
  // current, and nothing has counted twice.
  void continue_replay() {
    const std::vector<Report*> reports = reports_in(Stage::replaying);
    for (int i = 0; i < 2 && !reports.empty() && !replay_->empty(); ++i) {
      replay_->load(batch_);
      feed(reports);
      const Moment newest = batch_.runs().back().arrival;
      replay_->release(batch_);
      batch_.clear();
      advance(reports, newest);
    }
    if (!reports.empty() && !replay_->empty()) return;
    replay_.reset();
    for (Report* report : reports) report->stage = Stage::current;
    advance(reports, horizon_);
  }

  void restart(Report& report, Moment since, Stage stage) {
    report.live.emplace(report.spec, workspace_, next_serial_++, since, horizon_.instant);
    report.stage = stage;
  }

  // Takes from the largest report. History cannot be rebuilt, so timelines give way only once they are most of it.
  void make_room() {
    std::vector<Report*> candidates = live_reports();
    for (Report* report : candidates) report->live->compact();
    if (!budget_.is_exceeded(used_bytes())) return;
    const auto weight = [](const Report* report) {
      const std::size_t bytes = report->live->bytes() + report->live->rows().key_text_bytes();
      return report->spec.retention.kind == Retention::Kind::timeline ? bytes / 16 : bytes;
    };
    while (!candidates.empty() && budget_.is_exceeded(used_bytes())) {
      const auto largest = std::ranges::max_element(candidates, {}, weight);
      if (!(*largest)->live->give_up_oldest(horizon_.instant)) candidates.erase(largest);
    }
    if (retire_throttle_.admit(horizon_.instant)) {
      log_.warning(
          "pinba_report_memory is full, so the largest reports cover less than their window; see active_reports");
    }
  }

  std::size_t used_bytes() const {
    std::size_t bytes = workspace_.dictionary.bytes() + slow_requests_.bytes();
    for (const ReportRef& report : reports_) bytes += report->live ? report->live->bytes() : 0;
    return bytes;
  }

  void publish_usage() {
    const BuilderUsage usage{
        .reports = static_cast<std::size_t>(
            std::ranges::count_if(reports_, [](auto& report) { return report->live.has_value(); })),
        .bytes = used_bytes(),
        .bytes_max = options_.memory,
        .words = workspace_.dictionary.size(),
        .word_bytes = workspace_.dictionary.bytes(),
        .overflow_events = workspace_.overflow_events,
        .slices_retired_early = workspace_.slices_retired_early,
    };
    return_memory_after_a_flood(usage.bytes);
    if (usage.overflow_events > usage_.overflow_events && overflow_throttle_.admit(horizon_.instant)) {
      log_.warning("some reports have no room for new keys, and count them under __other__; see active_reports");
    }
    const std::lock_guard lock(usage_mutex_);
    usage_ = usage;
  }

  void return_memory_after_a_flood(std::size_t used) {
    constexpr std::size_t kWorthReturning = std::size_t{8} << 20U;
    peak_bytes_ = std::max(peak_bytes_, used);
    if (peak_bytes_ - used < std::max(kWorthReturning, peak_bytes_ / 3)) return;
    peak_bytes_ = used;
    return_free_memory();
  }

  pool::Pool& pool_;
  const Clock& clock_;
  const BuilderOptions options_;
  const Log log_;
  const WindowGrid grid_;
  const Budget budget_;

  FairMutex mutex_;                        // Guards what follows. Taken before the pool's and before `usage_mutex_`.
  std::optional<std::stop_source> alarm_;  // Wakes the builder thread, if there is one.
  std::condition_variable_any counted_;
  Workspace workspace_;
  Batch batch_{workspace_.dictionary};
  SlowRequests slow_requests_;
  TagCensus tags_;
  std::vector<ReportRef> reports_;
  std::optional<Replay> replay_;  // For those that are `replaying`.
  Moment horizon_;                // Everything that arrived before it is counted.
  bool is_behind_ = false;
  std::optional<Instant> last_count_;
  std::uint64_t next_serial_ = 1;
  std::size_t peak_bytes_ = 0;
  LogThrottle overflow_throttle_{std::chrono::minutes(15)};
  LogThrottle retire_throttle_{std::chrono::minutes(15)};

  mutable std::mutex usage_mutex_;
  BuilderUsage usage_;  // Written under both locks.
  std::atomic<Instant> progress_;
};

Builder::Builder(pool::Pool& pool, const Clock& clock, const BuilderOptions& options, const Log& log)
    : state_(std::make_unique<State>(pool, clock, options, log)) {}

Builder::~Builder() = default;

ReportRef Builder::acquire(const ReportSpec& spec) { return state_->acquire(spec); }

void Builder::start(const ReportRef& report) {
  std::ignore = state_->read({.reports = {{report, {.keys = false, .sums = 0, .histograms = false}}}});
}

Reading Builder::read(const ReadRequest& request) { return state_->read(request); }

void Builder::forget() { state_->forget(); }

void Builder::catch_up() { state_->catch_up(); }

void Builder::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "builder");
  state_->run(stop);
}

BuilderUsage Builder::usage() const { return state_->usage(); }

Instant Builder::last_progress() const { return state_->last_progress(); }

}  // namespace pinbad::report
