#include "pinbad/report/builder.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <list>
#include <mutex>

#include "pinbad/base/assert.h"
#include "pinbad/base/thread.h"
#include "report/read/regroup.h"
#include "report/report_set.h"

namespace pinbad::report {
namespace {

using std::chrono::milliseconds;
using PublicationRef = std::shared_ptr<const Publication>;

// A publication serves readers for this long, so that statements in a loop cannot make the batches small.
constexpr Duration kFreshFor = milliseconds(50);

// A round with fewer requests than this spends its time on fetching the reports into the cache. So the next one, unless
// a reader or a backlog calls for it, waits for longer.
constexpr std::uint64_t kQuietRequests = 1000;

// A reader waits until all that arrived before it is counted. That takes a few batches after the builder has rested.
// A builder that stays behind for longer than this is overloaded, and serves its readers at intervals with what it has.
constexpr Duration kOverloadedAfter = milliseconds(1000);
constexpr Duration kOverloadedServeEvery = milliseconds(100);

// Something that another thread wants of the builder's.
struct Order {
  enum class Kind : std::uint8_t { start, read, catch_up, delete_all };

  Kind kind;
  Instant asked;
  ReadRequest request;
  std::function<void(ReportSet&)> change;  // If a read has one, it is made just before the publication.
  std::promise<PublicationRef> done;       // Gets null unless it is a read.
};

}  // namespace

// The builder's thread, and the little that it shares with others. They meet only under `mutex_`, to hand over a
// pointer or splice a list: nothing is counted, copied, allocated or freed there, so no reader can hold up another, or
// the builder. A reader takes the current publication if that is fresh and has what it wants. Otherwise it leaves an
// order, and the builder answers all orders together at the end of its round.
class Builder::Thread {
 public:
  Thread(pool::Pool& pool, const Clock& clock, const BuilderOptions& options, MemoryBudget& query_memory,
         const Log& log)
      : pool_(pool),
        clock_(clock),
        governor_(options.memory, query_memory, log),
        reports_(pool, clock, options, query_memory, governor_, log),
        last_served_(clock.now()),
        usage_(reports_.usage()),
        progress_(clock.now()),
        thread_(options.has_own_thread ? start_thread("builder", [this](const std::stop_token& stop) { run(stop); })
                                       : std::jthread()) {}

  ReportRef acquire(const ReportSpec& spec, const CompileExpression& compile) {
    PINBAD_ASSERT(spec.validate().has_value());
    const std::scoped_lock lock(acquire_mutex_);
    std::erase_if(acquired_, [](const auto& weak) { return weak.expired(); });
    for (const auto& weak : acquired_) {
      if (ReportRef report = weak.lock(); report && report->spec == spec) return report;
    }
    const auto compile_each = [&](std::span<const Filter> filters) {
      CompiledSpec::Tests tests;
      for (const Filter& filter : filters) {
        tests.push_back(std::holds_alternative<Filter::Expression>(filter.condition) ? compile(filter) : nullptr);
      }
      return tests;
    };
    const auto report = std::make_shared<CompiledSpec>(CompiledSpec{next_serial_++, spec, compile_each(spec.filters)});
    for (const Condition& condition : spec.conditions) report->condition_tests.push_back(compile_each(condition.tests));
    acquired_.push_back(report);
    return report;
  }

  std::future<PublicationRef> order(Order::Kind kind, ReadRequest request = {},
                                    std::function<void(ReportSet&)> change = {}) {
    std::list<Order> order;
    order.push_back({kind, clock_.now(), std::move(request), std::move(change)});
    std::future<PublicationRef> done = order.front().done.get_future();
    {
      const std::scoped_lock lock(mutex_);
      new_orders_.splice(new_orders_.end(), order);
    }
    if (thread_.joinable()) {
      pool_.wake_builder();
    } else {
      const std::scoped_lock lock(work_mutex_);
      while (work() == Duration()) {
      }
    }
    return done;
  }

  Reading read(const ReadRequest& request) {
    if (Publication().covers(request)) return {};  // It asks for nothing, and so need not wait for a count.
    const Instant asked = clock_.now();
    PublicationRef publication = published();
    if (!publication || asked - publication->horizon >= kFreshFor || !publication->covers(request)) {
      publication.reset();
      std::future<PublicationRef> answer = order(Order::Kind::read, request);
      while (answer.wait_for(milliseconds(10)) != std::future_status::ready) {
        if (request.check_interrupt) request.check_interrupt();
      }
      publication = answer.get();
    }
    Reading reading = publication->reading(request, asked);
    if (reading.hold) {
      std::list<std::weak_ptr<Hold>> hold{reading.hold};
      const std::scoped_lock lock(mutex_);
      new_holds_.splice(new_holds_.end(), hold);
    }
    publication.reset();
    regroup(reading, request);
    return reading;
  }

  BuilderUsage usage() const {
    const std::scoped_lock lock(mutex_);
    return usage_;
  }

 private:
  friend Builder;

  PublicationRef published() const {
    const std::scoped_lock lock(mutex_);
    return published_;
  }

  void publish(PublicationRef publication) {
    const std::scoped_lock lock(mutex_);
    published_.swap(publication);  // The old one is freed after the lock is.
  }

  void run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { pool_.wake_builder(); });
    while (!stop.stop_requested()) {
      if (const Duration rest = work(); rest > Duration()) pool_.wait(rest);
    }
  }

  // Does one round, and gives how long the next may wait.
  Duration work() {
    const bool is_quiet = pool_.usage().unread_requests < kQuietRequests;
    take_orders();
    if (must_count()) {
      publish(nullptr);
      if (!reports_.is_behind()) behind_since_ = clock_.now();
      reports_.count();
    }
    if (has_order(Order::Kind::delete_all)) reports_.delete_all();
    serve_readers();
    reports_.replay();
    governor_.tidy();
    const bool readers_hold_too_much = governor_.limit_holds(reports_.horizon());
    finish_round();
    if (!orders_.empty() || reports_.is_behind() || reports_.is_starting() || pool_.has_backlog()) return {};
    return readers_hold_too_much ? milliseconds(10) : milliseconds(is_quiet ? 3000 : 1000);
  }

  void take_orders() {
    std::list<Order> taken;
    {
      const std::scoped_lock lock(mutex_);
      taken.swap(new_orders_);
      governor_.watch(new_holds_);
    }
    for (const Order& order : taken) {
      for (const ReportRef& report : order.request.reports) reports_.want(report);
    }
    taken.remove_if([](const Order& order) { return order.kind == Order::Kind::start; });
    orders_.splice(orders_.end(), taken);
  }

  [[nodiscard]] bool has_order(Order::Kind kind) const { return std::ranges::count(orders_, kind, &Order::kind) > 0; }

  [[nodiscard]] bool must_count() const {
    const PublicationRef publication = published();
    return !publication || clock_.now() - publication->horizon >= kFreshFor || reports_.is_behind() ||
           pool_.has_backlog() || has_order(Order::Kind::catch_up) || has_order(Order::Kind::delete_all);
  }

  void serve_readers() {
    const Instant now = clock_.now();
    const bool serves_all = !reports_.is_behind() ||
                            (now - behind_since_ >= kOverloadedAfter && now - last_served_ >= kOverloadedServeEvery);
    std::list<Order> served;
    for (auto order = orders_.begin(); order != orders_.end();) {
      const auto is_ready = [this](const ReportRef& report) { return reports_.is_ready(report); };
      const auto current = order++;
      const bool is_due = current->kind == Order::Kind::read && (serves_all || current->asked < reports_.horizon());
      if (is_due && std::ranges::all_of(current->request.reports, is_ready)) {
        served.splice(served.end(), orders_, current);
      }
    }
    if (!served.empty()) {
      ReadRequest all;
      for (const Order& order : served) {
        all.include(order.request);
        if (!order.change) continue;
        publish(nullptr);
        order.change(reports_);
      }
      const PublicationRef previous = published();
      const auto publication = std::make_shared<Publication>(previous ? *previous : Publication{reports_.horizon()});
      reports_.publish(all, *publication);
      publish(publication);
      publish_usage();
      for (Order& order : served) order.done.set_value(publication);
      last_served_ = clock_.now();
    }
  }

  void finish_round() {
    publish_usage();
    progress_ = clock_.now();
    const bool has_caught_up = !reports_.is_behind() && !reports_.is_starting();
    orders_.remove_if([&](Order& order) {
      const bool is_done =
          order.kind == Order::Kind::delete_all || (order.kind == Order::Kind::catch_up && has_caught_up);
      if (is_done) order.done.set_value(nullptr);
      return is_done;
    });
  }

  void publish_usage() {
    const BuilderUsage usage = reports_.usage();
    const std::scoped_lock lock(mutex_);
    usage_ = usage;
  }

  pool::Pool& pool_;
  const Clock& clock_;

  // The builder's thread alone uses these. If it has none, the thread that holds this mutex stands in for it.
  std::mutex work_mutex_;
  Governor governor_;
  ReportSet reports_;
  std::list<Order> orders_;
  Instant last_served_;
  Instant behind_since_;  // While the builder is behind: when the count began that left it so.

  std::mutex acquire_mutex_;  // Guards these two. The builder's thread never takes it.
  std::vector<std::weak_ptr<const CompiledSpec>> acquired_;
  std::uint64_t next_serial_ = 1;

  mutable std::mutex mutex_;  // Guards these four.
  PublicationRef published_;  // Null from the start of a count until a reader asks.
  std::list<Order> new_orders_;
  std::list<std::weak_ptr<Hold>> new_holds_;
  BuilderUsage usage_;

  std::atomic<Instant> progress_;
  std::jthread thread_;  // Last, so that it is joined first.
};

Builder::Builder(pool::Pool& pool, const Clock& clock, const BuilderOptions& options, MemoryBudget& query_memory,
                 const Log& log)
    : thread_(std::make_unique<Thread>(pool, clock, options, query_memory, log)) {}

Builder::~Builder() = default;

MemoryBudget& Builder::definition_memory() { return thread_->governor_.definitions(); }
MemoryBudget& Builder::memory() { return *thread_->governor_.accounts().owner; }

ReportRef Builder::acquire(const ReportSpec& spec, const CompileExpression& compile) {
  return thread_->acquire(spec, compile);
}

void Builder::retire(const ReportRef& report) {
  const std::scoped_lock lock(thread_->acquire_mutex_);
  std::erase_if(thread_->acquired_, [&](const auto& weak) { return weak.lock() == report; });
}

void Builder::start(const ReportRef& report) { thread_->order(Order::Kind::start, {.reports = {report}}); }
Reading Builder::read(const ReadRequest& request) { return thread_->read(request); }

void Builder::restore(SampleBatch batch) {
  thread_->order(Order::Kind::read, {}, [&](ReportSet& reports) { reports.restore(std::move(batch)); }).get();
}

bool Builder::inherit(const ReportRef& timeline, std::span<const PortableStep> steps) {
  bool has_room = false;
  const auto change = [&](ReportSet& reports) { has_room = reports.inherit(timeline, steps); };
  thread_->order(Order::Kind::read, {.reports = {timeline}}, change).get();
  return has_room;
}

std::shared_ptr<const Snapshot> Builder::take_over(const ReportRef& timeline, const ReportRef& predecessor,
                                                   const StepConverter& converter) {
  bool is_new = false;
  const auto change = [&](ReportSet& reports) { is_new = reports.start_empty(timeline); };
  auto snapshot =
      thread_->order(Order::Kind::read, {.reports = {predecessor}}, change).get()->reports.at(predecessor->serial);
  if (!is_new) return nullptr;

  std::vector<const Step*> steps = all_steps(*snapshot);
  for (bool has_room = true; has_room && !steps.empty();) {
    std::vector<PortableStep> piece;
    for (std::size_t rows = 0; rows < kInheritedRowsMax && !steps.empty(); steps.pop_back()) {
      converter.convert(piece.emplace_back(portable(*snapshot, *steps.back())));
      rows += piece.back().rows.size() + 1;
    }
    has_room = inherit(timeline, piece);
  }
  return snapshot;
}

void Builder::delete_all() { thread_->order(Order::Kind::delete_all).get(); }
void Builder::catch_up() { thread_->order(Order::Kind::catch_up).get(); }
BuilderUsage Builder::usage() const { return thread_->usage(); }
Instant Builder::last_progress() const { return thread_->progress_; }

}  // namespace pinbad::report
