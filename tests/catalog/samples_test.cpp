#include <random>
#include <ranges>

#include "catalog/helpers.h"
#include "pinbad/pool/writer.h"

namespace pinbad::catalog {

using namespace std::chrono_literals;
using Catch::Contains;

namespace {

double number(Stack& stack, std::string_view statement) { return std::stod(stack.query(statement).at(0)); }

Stack::Options small_sample(Duration history) { return {.builder = {.samples = {.memory = kMiB, .history = history}}}; }

}  // namespace

TEST_CASE_METHOD(Stack, "a quiet site's sample has every request, with its tags and timers") {
  const std::vector<test::Timer> timers{{{{"group", "db"}}, 0.5, 3}, {{{"group", "cache"}}}};
  for (const char* script : {"/a", "/b", "/c"}) {
    send(Request{.script = script, .tags = {{"release", "r1"}}, .timers = timers}.datagram());
    send(Request{.script = "/bare"}.datagram());
    clock.advance(7s);
  }
  CHECK(query("SELECT script_name, weight, TAG('release') FROM request_samples WHERE timers_cnt > 0") ==
        Rows{"/a|1|r1", "/b|1|r1", "/c|1|r1"});
  CHECK(query("SELECT t.tags, t.value, t.weight FROM request_samples r "
              "JOIN timer_samples t ON t.request_id = r.id WHERE r.script_name = '/b'") ==
        Rows{"group=db|0.5|1", "group=cache|0.125|1"});
  CHECK(query("SELECT COUNT(DISTINCT a.id), COUNT(*) FROM timer_samples a JOIN timer_samples b USING (id)") ==
        Rows{"6|6"});
  CHECK(query("SELECT script_name FROM request_samples WHERE time BETWEEN '2026-01-01 00:00:07' AND '2026-01-01 "
              "00:00:13'") == Rows{"/b", "/bare"});
  query("DELETE FROM request");
  CHECK(query("SELECT COUNT(*) FROM request_samples") == Rows{"0"});
}

TEST_CASE_METHOD(Stack, "samples that share some of their texts each keep their own") {
  std::mt19937 random(Catch::rngSeed());
  const std::array texts{"a", "b"};
  const auto any = [&] { return texts[random() % texts.size()]; };
  for (int i = 0; i < 400; ++i, clock.advance(100ms)) {
    Request request{.script = any(), .time = static_cast<float>(i), .host = any(), .schema = any()};
    if (random() % 2 == 0) request.tags = {{any(), any()}};
    send(request.datagram());
  }
  const auto rows_of = [this](std::string_view table) {
    return query(fmt::format("SELECT req_time, script_name, hostname, `schema`, tags FROM {} ORDER BY 1", table));
  };
  CHECK(rows_of("request_samples") == rows_of("requests"));
}

TEST_CASE("weights add up to the traffic of any tag, and rare, slow and failed requests are favoured") {
  Stack stack(small_sample(10min));
  std::mt19937 random(1);
  for (int step = 0; step < 60; ++step, stack.clock.advance(10s)) {
    for (int i = 0; i < 400; ++i) {
      stack.send(Request{.script = i % 4 == 0 ? "/b" : "/a",
                         .time = i % 100 == 1 ? 9.0F : 0.01F * static_cast<float>(1 + random() % 10),
                         .tags = {{"parity", i % 2 == 0 ? "even" : "odd"}},
                         .status = i == 7 ? 500U : 200U}
                     .datagram());
    }
    stack.send(Request{.script = "/rare"}.datagram());
    stack.builder.catch_up();
  }
  const auto weight = [&](std::string_view where) {
    return number(stack, fmt::format("SELECT SUM(weight) FROM request_samples WHERE {}", where));
  };
  const auto mean_weight = [&](std::string_view where) {
    return number(stack, fmt::format("SELECT AVG(weight) FROM request_samples WHERE {}", where));
  };
  CHECK(number(stack, "SELECT COUNT(*) FROM request_samples") < 6000);
  CHECK(weight("TRUE") == Approx(24'060).epsilon(0.02));
  CHECK(weight("script_name = '/b'") == Approx(6000).epsilon(0.03));
  CHECK(weight("TAG('parity') = 'odd'") == Approx(12'000).epsilon(0.08));
  CHECK(weight("req_time = 9") == Approx(240).epsilon(0.1));
  CHECK(number(stack, "SELECT PERCENTILE(req_time, 75, weight) FROM request_samples") == Approx(0.08));
  for (const char* favoured : {"script_name = '/rare'", "req_time = 9", "status = 500"}) {
    CHECK(mean_weight(favoured) < mean_weight("req_time < 0.2") / 3);
  }
  CHECK(mean_weight("time < NOW() - INTERVAL 8 MINUTE") > 2 * mean_weight("time > NOW() - INTERVAL 4 MINUTE"));
}

TEST_CASE("the sample keeps to its memory, and to the timelines' history") {
  Stack stack(small_sample(1h));
  for (int step = 0; step < 400; ++step, stack.clock.advance(10s)) {
    for (int i = 0; i < 20; ++i) stack.send(Request{.tags = {{"long", std::string(1000, 'x')}}}.datagram());
    stack.builder.catch_up();
  }
  std::size_t bytes = 0;
  const report::Reading reading = stack.builder.read({.samples = true});
  for (const auto& batch : *reading.samples) {
    for (const report::SampledRequest& sample : batch->requests) bytes += sizeof sample + sample.request.bytes();
  }
  CHECK(bytes == Approx(0.7 * kMiB).margin(0.3 * kMiB));
  CHECK(number(stack, "SELECT TIMESTAMPDIFF(MINUTE, MIN(time), NOW()) FROM request_samples") == Approx(61).margin(3));
}

TEST_CASE("samples of an earlier run go back in before the new ones") {
  Stack earlier;
  for (int i = 0; i < 3; ++i, earlier.clock.advance(6s)) earlier.send(Request{.script = "/old"}.datagram());
  earlier.builder.catch_up();
  const report::Reading reading = earlier.builder.read({.samples = true});

  Stack later;
  later.clock.advance(1min);
  later.send(Request{.script = "/new"}.datagram());
  later.builder.catch_up();
  for (const auto& batch : std::views::reverse(*reading.samples)) later.builder.restore(*batch);
  CHECK(later.query("SELECT script_name, COUNT(DISTINCT id) FROM request_samples GROUP BY 1 ORDER BY MIN(id)") ==
        Rows{"/old|3", "/new|1"});
}

TEST_CASE_METHOD(Stack, "timeline_by_tag counts a request once under each of its tags") {
  send(Request{.time = 1, .tags = {{"release", "r1"}, {"device", "phone"}, {"release", "again"}}}.datagram());
  send(Request{.time = 2, .tags = {{"release", "r1"}}, .timers = {{{{"group", "db"}}}}, .status = 500}.datagram());
  send(Request{}.datagram());
  CHECK(query("SELECT tag_name, tag_value, req_count, req_time_total, error_count FROM timeline_by_tag ORDER BY 1") ==
        Rows{"device|phone|1|1|0", "release|r1|2|3|1"});
}

TEST_CASE("ever-new tag values and names crowd out no other tag") {
  Stack stack({.catalog = {.timeline_keys_max = 100}});
  for (int step = 0, serial = 0; step < 6; ++step, stack.clock.advance(10s)) {
    for (int i = 0; i < 200; ++i) {
      const std::string unique = std::to_string(++serial);
      stack.send(Request{.tags = {{"release", "old"}, {"trace", unique}, {"user", unique}, {unique, "x"}}}.datagram());
    }
    stack.send(Request{.tags = {{"release", fmt::format("r{}", step)}}}.datagram());
  }
  CHECK(stack.query("SELECT tag_value FROM timeline_by_tag WHERE tag_name = 'release' AND time > '2026-01-01 00:00:00' "
                    "AND tag_value <> 'old' ORDER BY time") == Rows{"r1", "r2", "r3", "r4", "r5"});
  CHECK(stack.query("SELECT SUM(req_count), COUNT(*) < 60 FROM timeline_by_tag WHERE tag_name = 'trace'") ==
        Rows{"1200|1"});
}

TEST_CASE("an answer that covers less than was asked says so") {
  Stack stack({.pool = {.memory = 16 * kMiB, .requests_max = 100}});
  const auto send_for = [&](int seconds) {
    for (; seconds > 0; --seconds, stack.clock.advance(1s))
      stack.send(Request{.timers = {{{{"group", "db"}}}}}.datagram());
  };
  send_for(90);
  CHECK(warnings_of(stack, "SELECT COUNT(*) FROM requests WHERE time > NOW() - INTERVAL 1 DAY").empty());
  send_for(110);
  CHECK_THAT(warnings_of(stack, "SELECT COUNT(*) FROM requests"),
             Contains("only the last 101 s, since 00:01:39 UTC") && Contains("request_samples"));
  CHECK_THAT(warnings_of(stack, "SELECT COUNT(*) FROM timers WHERE time > NOW() - INTERVAL 2 MINUTE"),
             Contains("timer_samples"));
  CHECK(warnings_of(stack, "SELECT COUNT(*) FROM requests WHERE time > NOW() - INTERVAL 1 MINUTE").empty());
  CHECK(warnings_of(stack, "SELECT * FROM requests WHERE id = 150").empty());

  CHECK(warnings_of(stack, "SELECT * FROM report_by_script_name").empty());
  CHECK_THAT(warnings_of(stack, "SELECT * FROM report_by_hostname"), Contains("101 s") && Contains("started late"));
  send_for(900);
  CHECK(warnings_of(stack, "SELECT * FROM report_by_hostname").empty());

  stack.query("DELETE FROM request");
  send_for(5);
  CHECK(warnings_of(stack, "SELECT * FROM requests, report_by_status").empty());
}

TEST_CASE_METHOD(Stack, "raw rows warn of their window only if more was asked") {
  for (int minute = 0; minute < 20; ++minute, clock.advance(1min)) send(Request{}.datagram());
  CHECK(warnings_of(*this, "SELECT * FROM requests, report_by_hostname").empty());
  CHECK_THAT(warnings_of(*this, "SELECT * FROM requests WHERE time > NOW() - INTERVAL 1 HOUR"),
             Contains("pinba_stats_history"));
}

}  // namespace pinbad::catalog
