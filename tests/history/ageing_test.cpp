#include "history/machine.h"
#include "history/store/store.h"

namespace pinbad::catalog {
namespace {

using std::chrono::days;

// A small site that is watched for months, with a save every few hours.
struct OldSite : Machine {
  OldSite() {
    kill();
    options.catalog.timeline_history = 1h;
    options.catalog.timeline_coarse_step = 5min;
    start();
    query(
        "CREATE MATERIALIZED VIEW v WINDOW 1 DAY STEP 20 MINUTE AS SELECT script_name, COUNT(*) n, "
        "MAX(req_time) m FROM requests GROUP BY 1");
  }

  // Each six hours has two bursts, half an hour apart.
  void live(Duration time) {
    for (; time > 0s; time -= 6h) {
      for (const Duration pause : {30min, 330min}) {
        for (int i = 0; i < 4; ++i) {
          const float seconds = static_cast<float>(1 + dice() % 4000) / 1024;
          daemon->send(Request{.script = i % 2 == 0 ? "/cart" : "/Home", .time = seconds}.datagram());
          times.push_back(seconds);
        }
        daemon->builder.catch_up();
        daemon->clock.advance(pause);
      }
      REQUIRE(daemon->history->save());
    }
  }

  // Statements that may take the sums of days, over ranges at random, must give what they do without.
  void check_sums() {
    for (int i = 0; i < 12; ++i) {
      const std::size_t back = dice() % (std::size_t{20} << i % 4) * 24 * 60 + dice() % 2 * (dice() % 1440);
      const std::string range =
          fmt::format("time >= CURDATE() - INTERVAL {} MINUTE AND time < NOW() - INTERVAL {} MINUTE", back,
                      i % 2 * (dice() % (back + 1)));
      for (const char* select :
           {"script_name, SUM(req_count), ROUND(SUM(req_time_total), 4), PERCENTILE(req_time_histogram, 95) "
            "FROM timeline_by_script_name WHERE {} GROUP BY 1",
            "SUM(req_count) FROM timeline_by_script_name WHERE script_name = '/home' AND {}",
            "time, script_name, req_count FROM timeline_by_script_name WHERE script_name LIKE '/c%' AND {}",
            "SUM(n), MAX(m) FROM v WHERE {}"}) {
        const std::string statement = "SELECT " + fmt::format(fmt::runtime(select), range);
        CAPTURE(statement);
        query("SET sql_shortcuts = OFF");
        const Rows expected = query(statement);
        query("SET sql_shortcuts = ON");
        REQUIRE(query(statement) == expected);
      }
    }
  }

  // The days for which timeline_by_script_name has a sum.
  std::vector<history::Piece> sums() {
    history::Store store(options.history.directory);
    const std::int64_t id =
        store.number("SELECT id FROM timelines WHERE CAST(name AS TEXT) LIKE '%script_name`'").value();
    std::vector<history::Piece> all = store.pieces(id, history::Tier::sums, WallTime::min(), WallTime::max());
    std::erase_if(all, [](const history::Piece& sum) { return sum.value == 0; });
    return all;
  }

  std::vector<float> times;
  std::mt19937 dice{5};
};

}  // namespace

TEST_CASE_METHOD(OldSite, "timeline_steps has the time that was counted, with traffic or without, at any age") {
  stop();
  options.builder.clock_leaps = true;  // Otherwise a pause is time in which the machine slept.
  start();
  live(days(6));
  stop();
  start(days(1));
  live(days(6));
  CHECK(query("SELECT ROUND(SUM(step_seconds) / 86400, 3), COUNT(*) - COUNT(DISTINCT time) FROM timeline_steps") ==
        Rows{"12.000|0"});
  CHECK(query("SELECT DISTINCT step_length FROM timeline_steps ORDER BY 1") == Rows{"10", "300", "3600"});
  CHECK(query("SELECT COUNT(*) FROM timeline WHERE time NOT IN (SELECT time FROM timeline_steps)") == Rows{"0"});
  CHECK(query("SELECT SUM(step_seconds) FROM timeline_steps "
              "WHERE time >= CURDATE() - INTERVAL 3 DAY AND time < CURDATE() - INTERVAL 2 DAY") == Rows{"86400"});
}

TEST_CASE_METHOD(OldSite, "steps grow longer with age, and each request stays in exactly one") {
  live(days(50));
  stop();
  start();
  live(days(50));
  for (const char* table : {"timeline", "timeline_by_script_name", "timeline_by_hostname"})
    CHECK(total(table) == times.size());
  CHECK(total("v", "n") == times.size());
  CHECK(query("SELECT COUNT(DISTINCT time), SUM(req_count) FROM timeline WHERE time < NOW() - INTERVAL 91 DAY") ==
        Rows{"9|288"});
  CHECK(query("SELECT COUNT(*), MIN(req_count) FROM timeline WHERE time >= NOW() - INTERVAL 89 DAY AND time < NOW() - "
              "INTERVAL 9 DAY") == Rows{"320|8"});
  CHECK(query("SELECT COUNT(*), MAX(req_count) FROM timeline WHERE time >= NOW() - INTERVAL 7 DAY") == Rows{"56|4"});
  CHECK(query("SELECT COUNT(*) = COUNT(DISTINCT time, script_name) FROM timeline_by_script_name") == Rows{"1"});

  std::ranges::sort(times);
  const double p95 = times[times.size() * 95 / 100 - 1];
  CHECK(std::stod(query("SELECT PERCENTILE(req_time_histogram, 95) FROM timeline_by_script_name").at(0)) ==
        Approx(p95).epsilon(0.01));
  CHECK(std::stod(query("SELECT MAX(m) FROM v").at(0)) == Approx(times.back()));

  // The ways by which a statement reads less, or remembers more.
  const std::string half = std::to_string(times.size() / 2);
  CHECK(query("SELECT SUM(req_count) FROM timeline_by_script_name WHERE script_name = '/hóme '") == Rows{half});
  CHECK(query("SELECT script_name, SUM(req_count) FROM timeline_by_script_name GROUP BY 1") ==
        Rows{"/cart|" + half, "/Home|" + half});
  CHECK(query("SELECT SUM(b.req_count) FROM timeline a JOIN timeline_by_script_name b USING (time)") ==
        Rows{std::to_string(times.size())});

  CHECK(query("SELECT DATE(time) FROM timeline_by_script_name ORDER BY time LIMIT 3") ==
        Rows{"2026-01-01", "2026-01-01", "2026-01-02"});
  CHECK(query("SELECT DATE(time) FROM timeline WHERE DAY(time) = 9 ORDER BY time LIMIT 1") == Rows{"2026-01-09"});

  // A view that is replaced keeps the steps that only the disk has.
  query(
      "CREATE OR REPLACE MATERIALIZED VIEW v WINDOW 3 DAY STEP 1 HOUR AS SELECT script_name, SUM(doc_size) s, "
      "COUNT(*) n FROM requests GROUP BY 1");
  CHECK(query("SELECT SUM(n), COUNT(s) FROM v WHERE script_name = '/cart'") == Rows{half + "|0"});
  query("CREATE OR REPLACE MATERIALIZED VIEW v WINDOW 12 HOUR STEP 1 HOUR AS SELECT COUNT(*) n FROM requests");
  live(days(2));
  CHECK(query("SELECT SUM(n), COUNT(*) = COUNT(DISTINCT time) FROM v") == Rows{std::to_string(times.size()) + "|1"});
}

TEST_CASE_METHOD(OldSite, "the sums of days give what their steps do, whatever has happened to those") {
  const unsigned seed = GENERATE(1, 2);
  CAPTURE(seed);
  dice.seed(seed);
  live(days(12));
  CHECK(sums().size() == 10);
  check_sums();

  // The view gains a measure, and steps that reach over midnight.
  query(
      "CREATE OR REPLACE MATERIALIZED VIEW v WINDOW 14 HOUR STEP 7 MINUTE AS SELECT script_name, COUNT(*) n, "
      "MAX(req_time) m, SUM(doc_size) s FROM requests GROUP BY 1");
  live(days(3));
  check_sums();

  // With the clock set back, days that have their sums get more requests.
  stop();
  start(-days(5) - 1h * (dice() % 24));
  for (int day = 0; day < 7; ++day, check_sums()) live(days(1));
  CHECK(total("timeline_by_script_name") == times.size());

  // A period is imported into a day that has its sum.
  stop();
  OldSite elsewhere;
  elsewhere.kill();
  elsewhere.start(options.later + 1h);
  const WallTime first = elsewhere.daemon->clock.wall();
  elsewhere.live(6h);
  elsewhere.stop();
  start(9h);
  live(days(4));
  stop();
  REQUIRE(history::Transfer::open(options.catalog.datadir, first, first + 6h)
              .value()
              ->add(elsewhere.options.history.directory));
  start();
  CHECK(total("timeline_by_script_name") == times.size() + elsewhere.times.size());
  check_sums();

  // Steps expire, or become a day long.
  stop();
  options.history.length = days(seed == 1 ? 10 : 400) + 7h;
  start();
  live(days(seed == 1 ? 9 : 80));
  check_sums();
  CHECK(sums().size() <= (seed == 1 ? 10 : 90));
  stop();
  options.history.length = days(400);
  start();
  check_sums();
}

TEST_CASE_METHOD(OldSite, "a statement that finds the sum of a day damaged reads its steps") {
  live(days(6));
  stop();
  history::Store(options.history).run("UPDATE parts SET body = zeroblob(99) WHERE id >> 20 = ?", sums().at(2).value);
  start();
  CHECK(query("SELECT COUNT(*) FROM timeline_by_script_name") == Rows{"96"});
  CHECK(statistic("history_damaged_values") == 0);
  CHECK(total("timeline_by_script_name") == times.size());
  CHECK(statistic("history_damaged_values") == 1);
  CHECK(warnings_of(*daemon, "SELECT SUM(req_count) FROM timeline_by_script_name").empty());
}

TEST_CASE_METHOD(OldSite, "a day with more keys than a step keeps has no sum") {
  for (int i = 0; i < 2100; ++i) {
    daemon->send(Request{.script = fmt::format("/{}", i)}.datagram());
    if (i % 700 == 699) live(6h);
  }
  live(days(3));
  CHECK(sums().front().time == ManualClock().wall() + days(1));
  CHECK(query("SELECT COUNT(DISTINCT script_name) FROM timeline_by_script_name") == Rows{"2102"});
}

TEST_CASE_METHOD(OldSite, "a lower history_length shows at once, and removes only after a week") {
  live(days(12));
  stop();
  options.history.length = days(3);
  start();
  CHECK(total("timeline") == 3 * 32);
  const bool is_undone = GENERATE(false, true);
  live(days(is_undone ? 6 : 8));
  stop();
  options.history.length = days(400);
  start();
  CHECK(total("timeline") <= (is_undone ? times.size() : 4 * 32));
  CHECK(total("timeline") >= (is_undone ? times.size() : 3 * 32));
}

TEST_CASE_METHOD(OldSite, "the steps of a timeline that is gone are kept for 30 days") {
  daemon->send(Request{.timers = {{{{"group", "db"}}}}}.datagram());
  stop();
  options.catalog.timeline_timer_tags = {"gruop"};
  start();
  const int away = GENERATE(29, 31);
  live(days(away));
  stop();
  options.catalog.timeline_timer_tags.clear();
  start();
  CHECK(total("timeline_by_timer") == (away < 30 ? 1 : 0));
}

TEST_CASE_METHOD(OldSite, "past history_disk the oldest steps are rolled up, and then dropped") {
  live(days(30));
  stop();
  const std::size_t bytes = std::filesystem::file_size(store());
  const bool must_drop = GENERATE(false, true);
  options.history.disk = 128 * kKiB + (must_drop ? bytes / 6 : bytes * 2 / 3);
  start();
  live(days(1));
  CHECK(statistic("history_bytes") <= options.history.disk);
  CHECK((total("timeline") < times.size()) == must_drop);
  CHECK(total("timeline_by_script_name") == total("timeline"));
  CHECK(query("SELECT SUM(req_count) FROM timeline WHERE time >= NOW() - INTERVAL 1 DAY") == Rows{"32"});
  CHECK_THAT(log(), Contains(must_drop ? "the oldest history is dropped" : "rolled up into longer ones"));
}

TEST_CASE("the heap uses again what no row names, and keeps the rest whatever fails") {
  const test::TemporaryDirectory directory;
  history::Store store(history::Options{.directory = directory.path(), .is_scratch = true});
  std::mt19937 random(7);
  std::map<WallTime, std::string> kept;
  const auto replace = [&](WallTime time) {
    for (const history::Piece& piece : store.pieces(1, time, time + 1s)) store.remove(piece);
    std::string bytes(1 + random() % 6000, ' ');
    for (char& byte : bytes) byte = static_cast<char>(random());
    store.add({.timeline = 1, .time = time}, bytes);
    return bytes;
  };
  for (int save = 0; save < 1500; ++save) {
    const WallTime time(1s * (save % 3 == 0 ? random() % 100 : save % 100));
    store.transact([&] { kept[time] = replace(time); });
    if (save % 400 == 399) history::Heap::trim(store, history::kPageBytes);
    if (save % 250 != 249) continue;
    CHECK_THROWS(store.transact([&] {
      for (int i = 0; i < 60; ++i) replace(WallTime(1s * i));
      throw history::StoreError("full");
    }));
    store.transact([&] { kept[time] = replace(time); });
    for (const history::Piece& piece : store.pieces(1, WallTime::min(), WallTime::max())) {
      REQUIRE(history::Heap::read(store, piece.value) == kept.at(piece.time));
    }
  }
  CHECK(store.used_bytes() < 3 * 100 * 3000);
  store.run("DELETE FROM steps");
  history::Heap::trim(store, history::kPageBytes);
  CHECK(store.number("SELECT count(*) FROM heap") == 0);
}

TEST_CASE_METHOD(OldSite, "a dropped view's steps leave the disk") {
  live(days(3));
  const auto timelines = [&] { return history::Store(options.history.directory).timelines().size(); };
  const std::size_t before = timelines();
  query("DROP VIEW v");
  live(days(1));
  CHECK(timelines() == before - 1);
}

TEST_CASE_METHOD(Machine, "an incident stays with its examples when memory has forgotten it, for history_length") {
  play(40, 0.125);
  play(15, 2);
  play(45, 0.125);
  const std::string_view all =
      "SELECT * FROM incidents WHERE example_before IS NOT NULL AND example_during IS NOT NULL";
  const Rows before = query(all);
  REQUIRE(before.size() == 1);
  stop();
  start(days(399));
  play(2, 0.125);
  CHECK(daemon->incidents.state()->incidents.empty());
  CHECK(query(all) == before);
  stop();
  start(days(2));
  CHECK(query(all).empty());
}

TEST_CASE_METHOD(Machine, "an incident that ends and leaves memory between two saves is kept, and is not open") {
  play(40, 0.125);
  play(15, 2);
  REQUIRE(daemon->history->save());
  play(45, 0.125);
  daemon->clock.step_wall(days(2));
  play(35, 0.125);
  REQUIRE(daemon->history->save());
  CHECK(query("SELECT ended IS NULL FROM incidents WHERE scope = 'script_name=/cart' AND kind = 'slower'") ==
        Rows{"0"});
}

}  // namespace pinbad::catalog
