#include <atomic>
#include <thread>

#include <catch2/catch.hpp>

#include "pinbad/pool/pool.h"
#include "pinbad/report/builder.h"
#include "support/requests.h"

namespace pinbad::report {
namespace {

using namespace std::chrono_literals;

// Whenever the builder looks at the time, more than a batch of requests from `backlog` on is waiting.
class Overloader final : public Clock {
 public:
  [[nodiscard]] Instant now() const override {
    for (; pool != nullptr && pool->usage().unread_requests < 20'000; backlog.instant += 1us) {
      for (int i = 0; i < 1000; ++i) test::Request().append_to(*writer, backlog);
    }
    if (pool != nullptr) was_read = true;
    was_read.notify_all();
    return clock.now();
  }
  [[nodiscard]] WallTime wall() const override { return clock.wall(); }

  ManualClock clock;
  mutable Moment backlog = clock.moment();
  mutable std::atomic<bool> was_read = false;
  pool::Pool* pool = nullptr;
  pool::Writer* writer = nullptr;
};

}  // namespace

TEST_CASE("a builder that never catches up still answers, starts reports, and says how old the answer is") {
  Overloader clock;
  pool::Pool pool({.memory = 16 << 20, .requests_max = 1000}, clock.now());
  pool::Writer writer(pool, 0);
  Builder builder(pool, clock, {.slow_requests_per_script = 0}, Log());
  clock.clock.advance(5s);
  clock.pool = &pool;
  clock.writer = &writer;
  const std::jthread thread([&](const std::stop_token& stop) { builder.run(stop); });
  clock.was_read.wait(false);

  const ReportRef report = builder.acquire({.sums = {Attribute::one}, .retention = {.length = 60s}});
  const Reading reading = builder.read({.reports = {{report}}});
  CHECK(reading.reports[0]->total(0) > 0);
  CHECK(std::chrono::round<std::chrono::seconds>(reading.lag) == 5s);
}

}  // namespace pinbad::report
