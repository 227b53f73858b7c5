#pragma once

#include "pinbad/pool/pool.h"
#include "pinbad/report/builder.h"
#include "support/requests.h"

namespace pinbad::report {

using pool::field;

// Stands in for SQL: it makes every Filter::Expression the same pair of functions. Nothing is an unknown verdict.
inline CompileExpression compile_to(const std::function<std::optional<bool>(std::optional<std::string_view>)>& text,
                                    const std::function<bool(std::uint64_t)>& number = {}) {
  struct Test final : ExpressionTest {
    static Verdict verdict(std::optional<bool> truth) {
      return !truth ? Verdict::unknown : *truth ? Verdict::passes : Verdict::fails;
    }
    Verdict judge_text(std::optional<std::string_view> value) override { return verdict(text(value)); }
    Verdict judge_number(std::uint64_t value) override { return verdict(number(value)); }
    std::function<std::optional<bool>(std::optional<std::string_view>)> text;
    std::function<bool(std::uint64_t)> number;
  };
  return [=](const Filter&) {
    auto test = std::make_unique<Test>();
    test->text = text;
    test->number = number;
    return test;
  };
}

struct Fixture {
  explicit Fixture(BuilderOptions options = {}, std::uint64_t pool_size = 1'000'000, std::size_t pool_memory = 64 << 20)
      : pool({.shards = 2, .memory = pool_memory, .requests_max = pool_size}, clock.now()),
        builder(pool, clock, options, query_memory, Log()) {}

  void send(const test::Request& request, std::size_t shard = 0) { request.append_to(writers[shard], clock.moment()); }

  ReportRef start(const ReportSpec& spec, const CompileExpression& compile = {}) {
    ReportRef report = builder.acquire(spec, compile);
    builder.start(report);
    builder.catch_up();
    return report;
  }

  Reading read(const ReadRequest& request) {
    builder.catch_up();
    return builder.read(request);
  }
  std::shared_ptr<const Snapshot> read(const ReportRef& report) { return read({.reports = {report}}).reports.front(); }

  ManualClock clock;
  MemoryBudget query_memory{16 * kMiB};
  pool::Pool pool;
  std::array<pool::Writer, 2> writers{pool::Writer(pool, 0), pool::Writer(pool, 1)};
  Builder builder;
};

}  // namespace pinbad::report
