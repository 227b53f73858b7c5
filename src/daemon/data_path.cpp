#include "pinbad/daemon/data_path.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>

#include <fmt/format.h>

#include "daemon/failure.h"
#include "pinbad/base/assert.h"
#include "pinbad/base/thread.h"

namespace pinbad::daemon {
namespace {

// By then no reading from before the step's end is fresh any more.
constexpr Duration kAfterStep = std::chrono::milliseconds(60);

pool::Pool reserve_pool(const pool::Options& options, Instant now) {
  try {
    return {options, now};
  } catch (const std::system_error& error) {
    throw Failure(fmt::format("cannot reserve {} MiB for raw requests: {}; lower pinba_pool_memory",
                              options.memory >> 20U, error.code().message()));
  }
}

std::vector<incident::WatchedTimeline> watched_timelines(const catalog::Options& options, report::Builder& builder) {
  using enum incident::Dimension;
  const auto timeline = [&](const char* name) {
    report::ReportRef report = builder.acquire(catalog::timeline_spec(name, options));
    builder.start(report);
    return report;
  };
  return {{all, timeline("timeline")},
          {script_name, timeline("timeline_by_script_name")},
          {hostname, timeline("timeline_by_hostname")},
          {server_name, timeline("timeline_by_server_name")},
          {tag, timeline("timeline_by_tag")},
          {timer, timeline("timeline_by_timer")}};
}

incident::FinderOptions finder_options(const catalog::Options& options) {
  return {options.timeline_step, std::max(options.timeline_history, options.timeline_coarse_history),
          options.incident_thresholds};
}

// What comes from a sender that is not allowed, or is no request, was never the site's traffic.
std::uint64_t requests_dropped(const ingest::Counters& counters) {
  using enum ingest::Drop;
  return counters.dropped_for(kernel_buffer) + counters.dropped_for(overload) + counters.undecodable() +
         counters.refused();
}

Duration unsaved_time(const history::History& history) {
  const std::vector<Statistic> statistics = history.statistics();
  const auto unsaved = std::ranges::find(statistics, "history_unsaved_seconds", &Statistic::name);
  PINBAD_ASSERT(unsaved != statistics.end());
  return std::chrono::seconds(unsaved->value);
}

}  // namespace

DataPath::DataPath(const DataOptions& options, const ingest::Rules& rules, const Clock& clock, const Log& log)
    : query_memory(options.query_memory),
      pool(reserve_pool(options.pool, clock.now())),
      intake(pool, rules, log),
      builder(pool, clock, options.builder, query_memory, log),
      notifier(clock, log),
      incidents(watched_timelines(options.catalog, builder), finder_options(options.catalog), builder, clock, log,
                {[this] { return requests_dropped(intake.counters()); }, intake.late_requests()},
                {[this](const incident::Incident& row) { return notifier.is_muted(row); },
                 [this](std::span<const incident::Incident> rows) { notifier.see(rows); }}),
      history(options.history.is_kept()
                  ? std::make_unique<history::History>(options.history, options.catalog.timeline_coarse_history, clock,
                                                       builder, incidents, log)
                  : nullptr),
      catalog(value_or_fail(catalog::Catalog::open(
          options.catalog, {clock, intake, pool, builder, query_memory, incidents, notifier, history.get(), log}))),
      engine(*catalog, clock, query_memory, options.engine),
      clock_(clock),
      step_length_(options.catalog.timeline_step) {
  if (!options.catalog.datadir.empty()) value_or_fail(notifier.open(options.catalog.datadir));
}

// History must stop writing before the catalog unlocks the data directory.
DataPath::~DataPath() {
  stop_stepping();
  if (history) history->close();
}

void DataPath::restore() {
  if (history) history->restore();
}

void DataPath::step() {
  builder.catch_up();
  examine({});
  if (history) history->save_if_due();
}

void DataPath::examine(const std::stop_token& stop) {
  const ingest::Counters counters = intake.counters();
  notifier.check({counters.accepted, requests_dropped(counters), history ? unsaved_time(*history) : Duration()});
  incidents.catch_up(stop);
}

void DataPath::start_stepping() {
  if (history) history->save_regularly();
  stepper_ = start_thread("incidents", [this](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any alarm;
    std::unique_lock lock(mutex);
    const auto until_next_step = [this] { return step_length_ - clock_.wall().time_since_epoch() % step_length_; };
    while (!alarm.wait_for(lock, stop, until_next_step() + kAfterStep, [&] { return stop.stop_requested(); })) {
      examine(stop);
    }
  });
}

void DataPath::stop_stepping() { stepper_ = {}; }

}  // namespace pinbad::daemon
