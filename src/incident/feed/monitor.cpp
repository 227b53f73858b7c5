#include "pinbad/incident/monitor.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "incident/feed/report_input.h"

namespace pinbad::incident {

Monitor::Monitor(std::vector<WatchedTimeline> timelines, const FinderOptions& options, report::Builder& builder,
                 const Clock& clock, Log log, Uncounted uncounted, Observer observer)
    : timelines_(std::move(timelines)),
      options_(options),
      builder_(builder),
      log_(std::move(log)),
      uncounted_(std::move(uncounted)),
      observer_(std::move(observer)),
      began_(clock.wall()),
      memory_(builder.memory().limit() / 8, &builder.memory()) {
  restart({}, {});
}

void Monitor::resume(FinderState saved, const LongMemory& habits) {
  const std::scoped_lock lock(finder_mutex_);
  restart(std::move(saved), habits);
}

std::vector<News> Monitor::catch_up(const std::stop_token& stop) {
  const std::scoped_lock lock(finder_mutex_);
  report::ReadRequest request{.samples = true};
  for (const WatchedTimeline& timeline : timelines_) request.reports.push_back(timeline.report);
  const report::Reading reading = builder_.read(request);
  const ListedSamples samples(*reading.samples, uncounted_.late.list());
  StepReader reader(timelines_, reading.reports, *reading.samples);

  std::vector<const report::Step*> steps = report::all_steps(*reading.reports.front());
  std::erase_if(steps, [&](const report::Step* step) {
    return !step->closed || step->time <= last_step_ || step->covered == Duration();
  });
  // Drops are not counted by step, so those since the last call are shared out.
  const std::uint64_t dropped = steps.empty() ? dropped_ : uncounted_.dropped();
  const auto dropped_since = static_cast<double>(dropped - std::exchange(dropped_, dropped));

  std::vector<News> news;
  for (const report::Step* step : steps) {
    if (stop.stop_requested()) break;
    last_step_ = step->time;
    ClosedStep& closed = reader.read(*step);
    closed.dropped = dropped_since / static_cast<double>(steps.size());
    if (step->coarse || step->time < began_) {
      finder_->warm_up(closed);
    } else {
      std::ranges::move(finder_->examine(closed, samples), std::back_inserter(news));
    }
  }
  publish();
  for (const News& each : news) tell(each);
  return news;
}

std::optional<News> Monitor::close(std::uint64_t id) {
  const std::scoped_lock lock(finder_mutex_);
  std::optional<News> news = finder_->close(id);
  publish();
  if (news) tell(*news);
  return news;
}

void Monitor::annotate(const std::function<void(Incident&)>& edit) {
  const std::scoped_lock lock(finder_mutex_);
  finder_->annotate(edit);
  publish();
}

void Monitor::review() {
  const std::scoped_lock lock(finder_mutex_);
  publish();
}

void Monitor::clear() {
  const std::scoped_lock lock(finder_mutex_);
  restart({.next_id = finder_->state().next_id}, {});
}

void Monitor::restart(FinderState state, const LongMemory& habits) {
  finder_.emplace(options_, memory_, std::move(state), habits);
  last_step_ = WallTime::min();
  version_published_.reset();
  publish();
}

void Monitor::publish() {
  const FinderStatus status = finder_->status();
  auto state =
      version_published_ == finder_->version() ? this->state() : std::make_shared<const FinderState>(finder_->state());
  const auto is_mismarked = [&](const Incident& row) { return !row.ended && row.muted != observer_.is_muted(row); };
  if (observer_.is_muted && std::ranges::any_of(state->incidents, is_mismarked)) {
    finder_->annotate([&](Incident& row) { row.muted = row.muted != is_mismarked(row); });
    state = std::make_shared<const FinderState>(finder_->state());
  }
  version_published_ = finder_->version();
  if (observer_.see) observer_.see(state->incidents);
  const std::scoped_lock lock(state_mutex_);
  if (status.phase == FinderStatus::Phase::blind && status_.phase != status.phase) {
    log_.warning("incidents cannot be found for now, since most of what arrives is dropped; see the table `senders`");
  }
  status_ = status;
  state_.swap(state);
}

void Monitor::tell(const News& news) const {
  const Incident& incident = news.incident;
  log_.warning(fmt::format("incident {} {}: {} ({})", incident.id, name_of(news.event), summary(incident),
                           incident.ended ? name_of(incident.end_reason) : name_of(incident.severity)));
}

std::vector<Statistic> Monitor::statistics() const {
  const std::scoped_lock lock(state_mutex_);
  using enum FinderStatus::Phase;
  return {
      {"finder_learning", "", "1 until the finder has seen enough traffic to know what is usual.", false,
       status_.phase == learning},
      {"finder_blind", "", "1 while so much is dropped that the finder judges nothing.", false, status_.phase == blind},
      {"finder_keys", "", "Pages, hosts, servers, tags and timers that the finder watches.", false, status_.keys},
      {"finder_keys_skipped", "", "Those that it had no memory for.", true, status_.keys_skipped},
      {"finder_steps_skipped", "", "Steps that it did not judge, since so much was dropped.", true,
       status_.steps_skipped},
  };
}

LongMemory Monitor::long_memory() const {
  const std::scoped_lock lock(finder_mutex_);
  return finder_->long_memory();
}

std::shared_ptr<const FinderState> Monitor::state() const {
  const std::scoped_lock lock(state_mutex_);
  return state_;
}

}  // namespace pinbad::incident
