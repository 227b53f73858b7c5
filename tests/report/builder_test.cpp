#include <map>

#include <catch2/catch.hpp>

#include "report/fixture.h"
#include "report/followers/tag_census.h"

namespace pinbad::report {
namespace {

using namespace std::chrono_literals;
using Counts = std::map<std::string, double>;

ReportSpec keyed_by(Attribute attribute, Retention retention = {.length = 60s}) {
  return {.keys = {{attribute}},
          .sums = {Attribute::one, Attribute::request_time},
          .histograms = {{}},
          .retention = retention};
}

Counts counts(const Snapshot& snapshot) {
  Counts result;
  for (std::size_t row = 0; row < snapshot.row_count(); ++row)
    result[std::string(*snapshot.key(row, 0))] = snapshot.sum(row, 0);
  return result;
}

}  // namespace

TEST_CASE("equal specs share a report, which ends with its last reference") {
  Fixture fixture;
  ReportRef report = fixture.start(keyed_by(Attribute::hostname));
  CHECK(fixture.builder.acquire(keyed_by(Attribute::hostname)) == report);
  CHECK(fixture.builder.acquire(keyed_by(Attribute::schema)) != report);
  CHECK(fixture.builder.usage().reports == 1);
  report.reset();
  fixture.builder.catch_up();
  CHECK(fixture.builder.usage().reports == 0);
}

TEST_CASE("a late report covers only the time for which the pool is complete") {
  Fixture fixture({}, /*pool_size=*/10);
  for (int i = 0; i < 30; ++i) {
    fixture.clock.advance(1s);
    fixture.send({});
  }
  const auto snapshot = fixture.read(fixture.builder.acquire(keyed_by(Attribute::hostname)));
  CHECK(counts(*snapshot) == Counts{{"web1", 10}});
  CHECK(snapshot->covered() == 10s);
}

TEST_CASE("a report that starts while requests go on counts each once, and holds up neither ingest nor others") {
  constexpr int kAtFirst = 100'000;
  constexpr int kEachStep = 10'000;
  Fixture fixture({.slow_requests_per_script = 0}, 1'000'000, /*pool_memory=*/7 << 20);
  const ReportRef early = fixture.start(keyed_by(Attribute::schema));
  int sent = 0;
  const auto send = [&](int count) {
    for (const int end = sent + count; sent < end; ++sent) {
      fixture.send({}, sent / 1000 % 2);
      if (sent % 100 == 99) fixture.clock.advance(1ms);
    }
  };
  send(kAtFirst);
  fixture.builder.catch_up();

  // A reader that is interrupted leaves the replay where it is.
  const ReportRef late = fixture.builder.acquire(keyed_by(Attribute::hostname));
  const auto read_after_one_step = [&]() -> std::optional<Reading> {
    const auto interrupt = [calls = 0]() mutable {
      if (++calls > 1) throw std::runtime_error("interrupted");
    };
    try {
      return fixture.builder.read({.reports = {{late}}, .check_interrupt = interrupt});
    } catch (const std::runtime_error&) {
      return std::nullopt;
    }
  };
  std::optional<Reading> reading;
  while (!(reading = read_after_one_step())) {
    send(kEachStep);
    fixture.clock.advance(60ms);
    const Reading meanwhile = fixture.builder.read({.reports = {{early}}, .stats = {late}});
    REQUIRE(meanwhile.reports[0]->total(0) == sent);
    REQUIRE_FALSE(meanwhile.stats[0].started);
  }
  CHECK(sent >= kAtFirst + 3 * kEachStep);  // More than the pool holds.
  CHECK(reading->reports[0]->total(0) == sent);
  send(1);
  CHECK(fixture.read(late)->total(0) == sent);
}

TEST_CASE("a reading that runs out of memory makes no further copy") {
  Fixture fixture;
  const ReportRef report = fixture.start(keyed_by(Attribute::hostname));
  int copies = 0;
  const auto charge = [&](std::size_t /*bytes*/) {
    if (++copies == 2) throw std::bad_alloc();
  };
  CHECK_THROWS_AS(fixture.builder.read({.reports = {{report}, {report}, {report}}, .charge = charge}), std::bad_alloc);
  CHECK(copies == 2);
}

TEST_CASE("forgetting ends a replay") {
  Fixture fixture;
  for (int i = 0; i < 40'000; ++i) {
    fixture.send({});
    fixture.clock.advance(1us);
  }
  fixture.builder.catch_up();
  const ReportRef report = fixture.builder.acquire(keyed_by(Attribute::hostname));
  const auto interrupt = [&] {
    if (fixture.builder.usage().reports > 0) throw std::runtime_error("interrupted");
  };
  REQUIRE_THROWS(fixture.builder.read({.reports = {{report}}, .check_interrupt = interrupt}));
  fixture.builder.forget();
  fixture.send({});
  CHECK(fixture.read(report)->total(0) == 1);
}

TEST_CASE("a reader that wants the top rows gets those and their ties, with the totals of all") {
  Fixture fixture;
  const ReportRef report = fixture.start(keyed_by(Attribute::script_name));
  for (int i = 0; i < 100; ++i) fixture.send({.script = std::to_string(i), .time = static_cast<float>(i * 37 % 50)});
  const auto top = [&](Wanted::Top wanted) {
    return fixture.read({.reports = {{report, {.top = wanted}}}}).reports[0];
  };
  CHECK(counts(*top({.sum = 1, .highest = true, .count = 1})) == Counts{{"27", 1}, {"77", 1}});
  CHECK(top({.sum = 1, .highest = false, .count = 3})->row_count() == 4);
  CHECK(top({.sum = 1, .highest = false, .count = 3})->total(0) == 100);
}

TEST_CASE("raw rows and reports of one reading agree while requests expire") {
  Fixture fixture({.window = 60s});
  const ReportRef report = fixture.start(keyed_by(Attribute::hostname));
  for (int i = 0; i < 500; ++i) {
    fixture.send({}, i % 2);
    fixture.clock.advance(313ms);
    const Reading reading = fixture.builder.read({.reports = {{report}}, .raw = true});
    REQUIRE(static_cast<double>(reading.raw->request_count()) == reading.reports[0]->total(0));
  }
}

TEST_CASE("many reads within one slice lose nothing") {
  Fixture fixture;
  const ReportRef report = fixture.start(keyed_by(Attribute::script_name, {.length = 900s}));
  for (int i = 1; i <= 100; ++i) {
    fixture.send({.script = std::to_string(i % 7), .time = static_cast<float>(i)});
    REQUIRE(fixture.read(report)->total(1) == 1e6 * i * (i + 1) / 2);
  }
  const auto snapshot = fixture.read(report);
  CHECK(HistogramReader(*snapshot).bins(0, 0).size() == 15);
  fixture.clock.advance(901s);
  CHECK(fixture.read(report)->row_count() == 0);
}

TEST_CASE("a flood of names stays within the budget, spares small reports, and passes") {
  constexpr std::size_t kMemory = 1 << 20;
  Fixture fixture({.window = 60s, .memory = kMemory});
  const ReportRef scripts = fixture.start(keyed_by(Attribute::script_name));
  const ReportRef hosts = fixture.start(keyed_by(Attribute::hostname));
  const std::size_t idle_bytes = fixture.builder.usage().bytes;

  for (int second = 0; second < 50; ++second, fixture.clock.advance(1s)) {
    for (int i = 0; i < 300; ++i)
      fixture.send({.script = std::to_string(second * 1000 + i), .host = std::to_string(second)});
    fixture.builder.catch_up();
    REQUIRE(fixture.builder.usage().bytes <= kMemory);
  }
  const auto flooded = fixture.read(scripts);
  CHECK(flooded->overflowed());
  CHECK_FALSE(flooded->shortened());
  CHECK(flooded->total(0) == 15'000);
  CHECK(counts(*flooded).at("__other__") == 15'000 - static_cast<double>(flooded->row_count() - 1));
  CHECK(fixture.read(hosts)->row_count() == 50);

  for (int i = 0; i < 3; ++i) {
    fixture.clock.advance(60s);
    fixture.builder.catch_up();
  }
  CHECK(fixture.builder.usage().bytes < idle_bytes + 16 * 1024);
  fixture.send({});
  CHECK(counts(*fixture.read(scripts)) == Counts{{"/index.php", 1}});
}

TEST_CASE("a large batch costs no report its slices while others can be packed") {
  Fixture fixture({.window = 60s, .memory = 256 << 10});
  const ReportRef scripts = fixture.start(keyed_by(Attribute::script_name));
  const ReportRef history =
      fixture.start(keyed_by(Attribute::hostname, {Retention::Kind::timeline, 60s, 10s, {}, {}, 10}));
  for (int i = 0; i < 16'000; ++i) fixture.send({});
  CHECK(fixture.read(scripts)->total(0) == 16'000);
  CHECK(fixture.builder.usage().slices_retired_early == 0);
}

TEST_CASE("as a last resort the largest report gives up its oldest slices, and says what it covers") {
  constexpr std::size_t kMemory = 128 << 10;
  Fixture fixture({.window = 60s, .memory = kMemory, .slow_requests_per_script = 0});
  const ReportRef scripts = fixture.start(keyed_by(Attribute::script_name));
  const ReportRef hosts = fixture.start(keyed_by(Attribute::hostname));
  for (int second = 0; second < 59; ++second, fixture.clock.advance(1s)) {
    for (int i = 0; i < 200; ++i) fixture.send({.script = std::to_string(i % 100), .time = i < 100 ? 1.0F : 2.0F});
    fixture.builder.catch_up();
    REQUIRE(fixture.builder.usage().bytes <= kMemory);
  }
  const auto shortened = fixture.read(scripts);
  CHECK(shortened->shortened());
  CHECK(shortened->covered() < 59s);
  CHECK(shortened->total(0) == 200 * to_seconds(shortened->covered()));
  CHECK(fixture.read(hosts)->covered() == 59s);
}

TEST_CASE("counters that are kept for ever only rise, with a cap on keys") {
  Fixture fixture({.window = 60s});
  const ReportRef report =
      fixture.start(keyed_by(Attribute::script_name, {.kind = Retention::Kind::forever, .keys_max = 2}));
  for (const char* script : {"a", "b", "c", "a", "d"}) {
    fixture.send({.script = script});
    fixture.clock.advance(1h);
    fixture.builder.forget();
  }
  CHECK(counts(*fixture.read(report)) == Counts{{"a", 2}, {"b", 1}, {"__other__", 2}});
}

TEST_CASE("forget empties the pool, the reports and the slow requests") {
  Fixture fixture;
  const ReportRef report = fixture.start(keyed_by(Attribute::script_name));
  fixture.send({.script = "old"});
  fixture.builder.forget();
  fixture.send({.script = "new"});
  const Reading reading = fixture.read({.reports = {{report}}, .raw = true, .slow_requests = true});
  CHECK(counts(*reading.reports[0]) == Counts{{"new", 1}});
  CHECK(reading.raw->request_count() == 1);
  CHECK(reading.slow_requests.size() == 1);
}

TEST_CASE("slow requests are the slowest of each script that are still in the window") {
  Fixture fixture({.window = 60s, .slow_requests_per_script = 2}, /*pool_size=*/10);
  std::vector<float> times;
  for (unsigned second = 0; second < 200; ++second) {
    for (unsigned i = 0; i < 3; ++i) {
      fixture.send({.time = times.emplace_back(static_cast<float>((second * 3 + i) * 7919 % 1009)),
                    .timers = {{{{"group", "db"}}}}});
    }
    fixture.clock.advance(1s);
    std::vector<float> expected(times.end() - std::min<std::ptrdiff_t>(std::ssize(times), 180), times.end());
    std::ranges::sort(expected, std::greater());
    const auto slow = fixture.read({.slow_requests = true}).slow_requests;
    REQUIRE(slow.size() == 2);
    for (std::size_t i = 0; i < 2; ++i) {
      const pool::RequestCopy& copy = slow[i]->request;
      REQUIRE(copy.record().numbers.time == expected[i]);
      REQUIRE(copy.heap().find(copy.heap().timer_tags(copy.record()), "group") == "db");
    }
  }
}

TEST_CASE("tags keep their ids, and a flood of names makes room again once it has passed") {
  Fixture fixture({.window = 60s});
  fixture.send({.tags = {{"group", "x"}}, .timers = {{{{"group", "db"}, {"op", "db"}}}, {{{"group", "cache"}}}}});
  std::vector<SeenTag> tags = fixture.read({.tags = true}).tags;
  REQUIRE(tags.size() == 3);
  CHECK(tags[0].examples == std::vector<std::string>{"db", "cache"});
  CHECK(std::tuple(tags[1].id, tags[1].name, tags[1].value_count) == std::tuple(1, "op", 1));
  CHECK_FALSE(tags[2].of_timer);

  for (std::size_t i = 0; i < TagCensus::kNamesMax; ++i)
    fixture.send({.timers = {{{{std::to_string(i), "v"}, {"op", std::to_string(i)}}}}});
  tags = fixture.read({.tags = true}).tags;
  CHECK(tags[1].has_more_values);
  CHECK(tags[TagCensus::kNamesMax].name == kOtherKey);

  fixture.clock.advance(30s);
  fixture.send({.timers = {{{{"op", "db"}}}}});
  fixture.clock.advance(31s);
  fixture.builder.catch_up();
  fixture.send({.timers = {{{{"fresh", "v"}}}}});
  tags = fixture.read({.tags = true}).tags;
  CHECK(std::tuple(tags[0].id, tags[0].name, tags[0].has_more_values) == std::tuple(1, "op", false));
  CHECK(std::tuple(tags[1].id, tags[1].name) == std::tuple(TagCensus::kNamesMax + 1, "fresh"));
}

}  // namespace pinbad::report
