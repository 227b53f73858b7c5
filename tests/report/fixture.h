#pragma once

#include "pinbad/pool/pool.h"
#include "pinbad/report/builder.h"
#include "support/requests.h"

namespace pinbad::report {

struct Fixture {
  explicit Fixture(BuilderOptions options = {}, std::uint64_t pool_size = 1'000'000, std::size_t pool_memory = 64 << 20)
      : pool({.shards = 2, .memory = pool_memory, .requests_max = pool_size}, clock.now()),
        builder(pool, clock, options, Log()) {}

  void send(const test::Request& request, std::size_t shard = 0) { request.append_to(writers[shard], clock.moment()); }

  ReportRef start(const ReportSpec& spec) {
    ReportRef report = builder.acquire(spec);
    builder.start(report);
    return report;
  }

  Reading read(const ReadRequest& request) {
    builder.catch_up();
    return builder.read(request);
  }
  std::shared_ptr<const Snapshot> read(const ReportRef& report) {
    return read({.reports = {{report}}}).reports.front();
  }

  ManualClock clock;
  pool::Pool pool;
  std::array<pool::Writer, 2> writers{pool::Writer(pool, 0), pool::Writer(pool, 1)};
  Builder builder;
};

}  // namespace pinbad::report
