// Each stage by itself, on plain data.
#include <cmath>

#include "incident/cause/relation.h"
#include "incident/expectation/expectation.h"
#include "incident/expectation/habits.h"
#include "incident/ledger/ledger.h"
#include "incident/metric.h"
#include "incident/symptom/follow.h"
#include "incident/symptom/search.h"
#include "support/catch.h"

namespace pinbad::incident {
namespace {

using namespace std::chrono_literals;

constexpr WallTime kMidnight{std::chrono::sys_days(std::chrono::January / 4 / 2027)};

WallTime at_step(int step) { return kMidnight + step * 10s; }

// The past of a site that has one key.
struct OneKey {
  void add(int steps, double requests, double errors = 0) {
    for (; steps > 0; --steps) {
      latest = {at_step(count++), 10s, {{{}, requests, errors}}};
      past.add(latest);
    }
  }
  std::vector<Symptom> symptoms() {
    std::vector<Symptom> found;
    find_symptoms({}, site(), options, /*thorough=*/true, found);
    return found;
  }
  KeyPast& site() { return *past.find({}); }

  FinderOptions options;
  MemoryBudget memory{8 * kMiB};
  Past past{options, memory, memory.limit(), {}};
  ClosedStep latest;
  int count = 0;
};

class NoSamples final : public SampleSource {
 public:
  void for_each(WallTime /*from*/, WallTime /*to*/, std::size_t /*count_max*/,
                const std::function<void(const Sample&)>& /*visit*/) const override {}
};

// It has hurt `affected` of 1,000 requests.
Finding finding_of(Signal signal, std::string_view page, int start, double affected = 500) {
  Finding finding{.witness = {.metric = {signal}, .start = at_step(start), .due = 1000}};
  finding.witness.usual.activity.sums = {.steps = 10, .requests = 1000};
  finding.witness.during.sums = {.steps = 10, .requests = is_rate(signal) ? 1000 - affected : 1000, .errors = affected};
  if (!page.empty()) finding.cause.scope = {{Dimension::script_name, {}, std::string(page)}};
  return finding;
}

}  // namespace

TEST_CASE_METHOD(OneKey, "expectation: a day fits in a few periods, with no request lost") {
  add(8000, 7);
  CHECK(site().series.periods().size() <= Series::kPeriodsMax);
  CHECK(sums_of(site().series.periods()).requests == 56'000);
  CHECK(site().series.latest(10).size() == 10);
}

TEST_CASE_METHOD(OneKey, "expectation: an incident's time is in no baseline") {
  add(40, 100);
  add(10, 100, 100);
  add(5, 100);
  site().series.forget({at_step(40), at_step(50)});
  const Expectation usual = expect(site(), Signal::error_share, site().series.periods());
  CHECK(usual.activity.sums.errors == 0);
  CHECK(usual.period == Interval{at_step(0), at_step(40)});
}

TEST_CASE("expectation: the same weekday counts once it has been seen") {
  using std::chrono::days;
  Habits habits;
  for (WallTime slot = kMidnight; slot < kMidnight + days(12); slot += kSlot) {
    learn_rate(habits, slot, (slot - kMidnight) % days(7) >= days(5) ? 10 : 100);
  }
  CHECK_FALSE(rhythm_at(habits, kMidnight + 12h));
  CHECK(rhythm_at(habits, kMidnight + days(5) + 12h).value_or(Rhythm()).typical == Approx(100).epsilon(0.05));
  CHECK(rhythm_at(habits, kMidnight + days(12) + 12h).value_or(Rhythm()).typical == Approx(10).epsilon(0.05));
  CHECK(age(habits, kMidnight + days(20)));
  CHECK_FALSE(age(habits, kMidnight + days(30)));
}

TEST_CASE_METHOD(OneKey, "symptom: a change is dated, and followed to its end") {
  add(50, 100, 1);
  CHECK(symptoms().empty());
  add(5, 100, 10);
  REQUIRE(symptoms().size() == 1);
  Symptom symptom = symptoms().front();
  CHECK(symptom.large);
  CHECK(symptom.start == at_step(50));
  for (int step = 55; !symptom.has_ended && step < 100; ++step) {
    add(1, 100, step < 60 || step == 64 ? 20 : 1);
    follow(symptom, &site(), latest, options);
  }
  CHECK(symptom.calm_since == at_step(65));
  CHECK(requests_affected(symptom) == Approx(5 * 9 + 6 * 19));
}

TEST_CASE_METHOD(OneKey, "symptom: the same dip is large on a steady site, and not on a bursty one") {
  const bool is_bursty = GENERATE(false, true);
  for (int i = 0; i < 20; ++i) add(10, is_bursty ? 70 + 60 * (i % 2) : 100);
  add(12, 40);
  CHECK(std::ranges::any_of(symptoms(), &Symptom::large) == !is_bursty);
}

TEST_CASE_METHOD(OneKey, "symptom: the end of a crawler's visit on a falling evening is no drop") {
  const bool was_crawler = GENERATE(false, true);
  add(500, 33);
  add(150, was_crawler ? 19 : 33);
  add(60, 33);
  add(20, 14);
  CHECK(std::ranges::any_of(symptoms(), &Symptom::large) == !was_crawler);
}

TEST_CASE_METHOD(OneKey, "symptom: five silent minutes in which 250 requests were due are large") {
  for (int i = 0; i < 50; ++i) add(1, std::array{2, 16, 5, 12, 7}[i % 5]);
  for (int i = 0; i < 30; ++i) past.add({at_step(count++), 10s});
  REQUIRE(symptoms().size() == 1);
  CHECK(symptoms().front().large);
  CHECK(kind_of(symptoms().front()) == Kind::silence);
}

TEST_CASE_METHOD(OneKey, "expectation: a silent page is searched once enough of its requests are missing") {
  const KeyView page{Dimension::script_name, {}, "/page"};
  const auto is_searched_after = [&](double requests) {
    ClosedStep step{at_step(count++), 10s, {{{}, 10 + requests}}};
    if (requests > 0) step.keys.push_back({page, requests});
    return std::ranges::any_of(past.add(step), [&](const Past::Item* item) { return item->first.value == page.value; });
  };
  const auto steps_until_searched = [&] {
    int steps = 1;
    while (steps < 1000 && !is_searched_after(0)) ++steps;
    return steps;
  };
  const auto serve = [&](int steps, int every, double requests) {
    for (int i = 1; i <= steps; ++i) is_searched_after(i % every == 0 ? requests : 0);
  };

  SECTION("never, if it has few") {
    serve(3000, 30, 1);
    CHECK(steps_until_searched() == 1000);
  }
  SECTION("when 50 are") {
    serve(1000, 2, 1);
    CHECK(steps_until_searched() == Approx(100).margin(3));
  }
  SECTION("before 100 more are, after a straggler") {
    serve(1000, 1, 1);
    serve(80, 80, 1);
    CHECK(steps_until_searched() < 100);
  }
  SECTION("within a quarter of an hour, if it has only lately become busy") {
    serve(9000, 300, 1);
    serve(180, 1, 2);
    CHECK(steps_until_searched() < 90);
  }
  SECTION("as soon after time in which nobody listened") {
    serve(100, 1, 10);
    count += 1000;
    serve(1, 1, 10);
    CHECK(steps_until_searched() <= 8);
  }
}

TEST_CASE("expectation: a long change around a nightly job does not take the job's place") {
  Habits habits;
  const auto job_on = [](int day) {
    const WallTime start = kMidnight + std::chrono::days(day) + 3h;
    return Precedent{.time = {start, start + 20min}, .size = 1.5};
  };
  for (int day = 0; day < 2; ++day) {
    remember(habits, job_on(day));
    remember(habits, {.time = {job_on(day).time.from - 2h, job_on(day).time.to + 1h}, .size = 0.4});
  }
  CHECK(is_scheduled(habits, job_on(2)));
}

TEST_CASE("expectation: a nightly job's first minutes may look slower than its whole ever was") {
  const auto job = [](int day, Duration length, double times_slower) {
    const WallTime start = kMidnight + std::chrono::days(day) + 3h;
    return Precedent{.time = {start, start + length}, .size = std::log(times_slower)};
  };
  Habits habits;
  for (int day = 0; day < 2; ++day) remember(habits, job(day, 20min, 4));
  CHECK(is_scheduled(habits, job(2, 1min, 8)));
  CHECK_FALSE(is_scheduled(habits, job(2, 1min, 10)));
  CHECK_FALSE(is_scheduled(habits, job(2, 7min, 8)));
}

TEST_CASE("cause: findings are related by their times, kinds and scopes") {
  using enum Signal;
  const auto [name, first, second, want] = GENERATE(table<const char*, Finding, Finding, bool>({
      {"a slow site begins to fail", finding_of(slow_share, "", 100), finding_of(error_share, "", 112), true},
      {"it fails an hour later", finding_of(slow_share, "", 100), finding_of(error_share, "", 460), false},
      {"a failing page goes quiet", finding_of(error_share, "/a", 100), finding_of(falling_rate, "/a", 200), true},
      {"another page fails too", finding_of(slow_share, "/a", 100), finding_of(error_share, "/b", 100), false},
      {"one page gets worse than its site", finding_of(error_share, "", 100), finding_of(error_share, "/a", 130),
       false},
  }));
  CAPTURE(name);
  MemoryBudget memory(kMiB);
  const SampleTable table(
      NoSamples(), {{at_step(0), second.witness.start}, second.witness.start, second.witness.start + 40s, 10s}, memory);
  CHECK(are_related(first, second, table, Services(table), {}) == want);
}

TEST_CASE("cause: the samples of a time that is left out are no evidence") {
  struct OneInEachStep final : SampleSource {
    void for_each(WallTime from, WallTime to, std::size_t /*count_max*/,
                  const std::function<void(const Sample&)>& visit) const override {
      for (WallTime time = from; time < to; time += 10s) visit({.time = time});
    }
  };
  MemoryBudget memory{kMiB};
  const Comparison comparison{{at_step(0), at_step(2)}, at_step(2), at_step(7), 10s, {{at_step(3), at_step(6)}}};
  const SampleTable table(OneInEachStep(), comparison, memory);
  std::vector<WallTime> times;
  for (const SampleTable::Request& request : table.requests()) times.push_back(request.time);
  CHECK(times == std::vector{at_step(0), at_step(1), at_step(2), at_step(6)});
}

TEST_CASE("cause: failures lead over lost traffic, and a site over its page") {
  Case open{.findings = {finding_of(Signal::falling_rate, "", 100, 900),
                         finding_of(Signal::error_share, "/a", 101, 400),
                         finding_of(Signal::error_share, "", 101, 400)}};
  choose_lead(open, {});
  CHECK(open.findings.front().witness.metric.signal == Signal::error_share);
  CHECK(open.findings.front().cause.scope.empty());
}

TEST_CASE("ledger: a row stays true whatever later accounts say") {
  Ledger ledger({}, 1);
  const std::uint64_t id =
      ledger.record({.started = at_step(10), .impact = 500, .severity = Severity::critical}, {}, at_step(13));
  const std::uint64_t part = ledger.record({.started = at_step(8), .impact = 20}, {}, at_step(13));
  CHECK(part > id);
  CHECK(ledger.take_news().size() == 2);

  ledger.record({.id = id, .started = at_step(12), .impact = 100}, {}, at_step(14));
  CHECK(ledger.take_news().empty());
  ledger.record({.id = id, .started = at_step(12), .impact = 100}, {&part, 1}, at_step(15));
  REQUIRE(ledger.rows().size() == 2);
  const Incident& row = ledger.rows().front();
  CHECK(std::tie(row.started, row.noticed, row.impact, row.severity) ==
        std::tuple(at_step(8), at_step(13), 500, Severity::critical));
  CHECK(ledger.rows().back().merged_into == id);

  ledger.expire(at_step(1000), 0);
  CHECK(ledger.rows().size() == 1);
  CHECK(Ledger({}, 1).record({}, {}, at_step(40)) > part);  // A later run, which has no history.
}

TEST_CASE("a sentence agrees with its own figures") {
  const auto [levels, want] = GENERATE(table<Levels, const char*>({
      {{0.0654, 0.508, 0.04, 7}, "is 7.8 times slower since 00:00:00 UTC (p95 65 ms to 508 ms)."},
      {{0.443, 0.270, 0.1, 1.6}, "is 1.6 times slower since 00:00:00 UTC (mean 100 ms to 160 ms)."},
      {{0, 0.25}, "is far slower since 00:00:00 UTC (p95 under 1 ms to 250 ms)."},
  }));
  CHECK_THAT(summary({.started = kMidnight, .levels = levels}), Catch::EndsWith(want));
}

}  // namespace pinbad::incident
