// The quick ways to an answer, each against a statement that means the same and cannot take them.

#include <random>
#include <thread>

#include "catalog/helpers.h"
#include "pinbad/base/text.h"

namespace pinbad::catalog {
namespace {

// Several blocks of requests, with names that differ in case alone, and many ties.
struct Traffic : Stack {
  Traffic() {
    std::mt19937 random(Catch::rngSeed());
    const std::array hosts{"web1", "WEB1", "web1 ", "wéb1", "web2", ""};
    for (int i = 0; i < 6000; ++i) {
      send(Request{.script = fmt::format("/{}", random() % 300),
                   .time = static_cast<float>(random() % 4) / 8,
                   .host = hosts[random() % hosts.size()],
                   .schema = i % 3 == 0 ? "" : "https",
                   .status = i % 7 == 0 ? 500U : 200U}
               .datagram());
      clock.advance(std::chrono::milliseconds(140));
    }
  }
};

}  // namespace

TEST_CASE_METHOD(Traffic, "rows that share a time give what working out and sorting each of them does") {
  const std::string statement = GENERATE(
      "SELECT UNIX_TIMESTAMP(time) DIV 20, script_name, SUM(req_count) FROM timeline_by_script_name "
      "WHERE SECOND(time) <> 10 GROUP BY 1, 2 ORDER BY 1",
      "SELECT UNIX_TIMESTAMP(time) DIV 60, NULLIF(hostname, IF(id < 3000, '', 'x')), id FROM requests "
      "ORDER BY 1, 2 DESC, req_time",
      "SELECT MINUTE(time), script_name, PERCENTILE(req_time_histogram, 95) FROM timeline_by_script_name GROUP BY 1, 2",
      "SELECT MINUTE(time), PERCENTILE(req_time_histogram, 10), HISTOGRAM(req_time_histogram) "
      "FROM timeline_by_script_name GROUP BY 1",
      "SELECT SECOND(time) + req_count, DATE_FORMAT(time, '%s') FROM timeline_by_script_name "
      "ORDER BY time, req_time_total DESC LIMIT 700, 2000",
      "SELECT TIMESTAMPDIFF(SECOND, a.time, b.time), IFNULL(SECOND(b.time), -1) FROM timeline a "
      "LEFT JOIN timeline b ON b.time > a.time ORDER BY a.time, b.time");
  CAPTURE(statement);
  const Rows quick = query(statement);
  CHECK(quick.size() > 2);
  query("SET sql_shortcuts = OFF");
  CHECK(quick == query(statement));
}

TEST_CASE_METHOD(Traffic, "names, views, sorts and ranks give what the plain way does") {
  query("CREATE VIEW one AS SELECT *, req_time_total / req_count AS mean FROM report_by_hostname_and_script");
  query("CREATE VIEW two AS SELECT CONCAT(hostname, script_name) AS name, one.* FROM one WHERE req_count > 1");
  std::vector<std::string> statements{
      "SELECT id FROM requests WHERE hostname = 'WEB1' AND (script_name LIKE '%1_' OR LENGTH(script_name) = 2)",
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): long statements take two lines.
      "SELECT status, SUM(BINARY hostname = 'web1'), SUM(`schema` IS NULL), SUM(`schema` < 'i') "
      "FROM request GROUP BY 1",
      "SELECT UPPER(hostname), DATE_FORMAT(time, '%i'), id % 2, COUNT(*) FROM requests GROUP BY 1, 2, 3",
      "SELECT id, time FROM requests WHERE status > 200.5 AND req_time <= 0.25 AND hostname >= 'WEB2' LIMIT 5, 100",
      "SELECT id FROM request WHERE `schema` < 'i' AND 0.125 < req_time AND id % 3 AND script_name = '/7 '",
      "SELECT a.id, b.hostname REGEXP '^w.b1' FROM requests a LEFT JOIN requests b ON b.id = a.id * 2 ORDER BY 1",
      "SELECT time, hostname, req_count FROM timeline_by_hostname WHERE hostname = 'web1' ORDER BY 1, BINARY hostname",
      "SELECT * FROM timeline_by_script_name WHERE script_name = '/7' AND time > NOW() - INTERVAL 10 MINUTE",
      "SELECT script_name, SUM(req_count), MAX(time) FROM timeline_by_script_name WHERE script_name LIKE '%1_' GROUP "
      "BY 1",
      "SELECT time, req_per_sec, error_count FROM timeline_by_script_name WHERE script_name NOT REGEXP '^/.2'",
      "SELECT req_time_total FROM timeline_by_script_name WHERE script_name LIKE '/1%' ORDER BY 1 DESC LIMIT 9",
      "SELECT * FROM two WHERE hostname = 'web1' AND script_name = '/7'",
      "SELECT name, mean, name FROM two WHERE name LIKE '%2/1%' ORDER BY mean DESC, 1 LIMIT 5",
      "SELECT b.name, a.n FROM (SELECT script_name, COUNT(*) n FROM requests GROUP BY 1 LIMIT 3, 20) a "
      "JOIN two b USING (script_name) ORDER BY BINARY b.name",
      "SELECT id FROM requests ORDER BY NULLIF(hostname, 'web2') DESC, -req_time, script_name, NULLIF(id % 5, 0) - 2",
      "SELECT id FROM requests ORDER BY (status - 300) / 7, IF(id % 2, 0e0, -0e0), CAST(-id % 9 AS UNSIGNED) DESC, "
      "time DESC",
      "SELECT id FROM requests ORDER BY status, CONCAT(id % 1999) LIMIT 500, 900",
      "SELECT LAG(id) OVER (PARTITION BY hostname ORDER BY req_time DESC), SUM(id) OVER (ORDER BY script_name) FROM "
      "requests",
  };
  for (const char* function : {"ROW_NUMBER", "RANK", "DENSE_RANK"}) {
    for (const char* wanted : {"<= 3", "< 2.5", "= 2", "BETWEEN 2 AND '4'", "> 20"}) {
      statements.push_back(fmt::format(
          "SELECT * FROM (SELECT id, {}() OVER (PARTITION BY hostname, status ORDER BY id % 2003 DESC) place "
          "FROM requests) t WHERE place {}",
          function, wanted));
    }
  }
  for (const char* function : {"ROW_NUMBER", "RANK"}) {
    for (const char* window :
         {"PARTITION BY script_name ORDER BY req_time DESC", "ORDER BY hostname, status DESC",
          "PARTITION BY hostname, status ORDER BY `schema`, script_name DESC", "PARTITION BY `schema` ORDER BY time",
          "PARTITION BY script_name", "PARTITION BY hostname ORDER BY time DESC",
          "PARTITION BY status ORDER BY NULLIF(req_time, 0), id DESC",
          "PARTITION BY status ORDER BY 9007199254740000000 + id DESC"}) {
      statements.push_back(fmt::format(
          "SELECT * FROM (SELECT id, script_name, {}() OVER ({}) place FROM requests WHERE id % 7) t WHERE place <= 3",
          function, window));
    }
  }
  for (const std::string& statement : statements) {
    CAPTURE(statement);
    query("SET sql_shortcuts = ON");
    const Rows quick = query(statement);
    CHECK(quick.size() > 1);
    query("SET sql_shortcuts = OFF");
    CHECK(quick == query(statement));
  }
}

TEST_CASE("a builder with no thread of its own gives several readers what one with a thread does") {
  std::vector<Rows> answers;
  for (const bool has_own_thread : {true, false}) {
    Stack stack({.builder = {.has_own_thread = has_own_thread}});
    for (int i = 0; i < 500; ++i, stack.clock.advance(std::chrono::seconds(1))) {
      stack.send(Request{.script = fmt::format("/{}", i % 7)}.datagram());
      const std::jthread other([&] { stack.builder.catch_up(); });
      if (i % 50 == 0) CHECK(stack.query("SELECT SUM(req_count) FROM timeline") == Rows{std::to_string(i + 1)});
    }
    answers.push_back(stack.query("SELECT script_name, req_count FROM report_by_hostname_and_script ORDER BY 1"));
  }
  CHECK(answers[0].size() == 7);
  CHECK(answers[0] == answers[1]);
}

TEST_CASE_METHOD(Stack, "a name is found among raw requests in each spelling that equals it") {
  const std::string name =
      GENERATE("/e", "/page/e", "/page/be", "/page/the", "/page/of/the/site", "/page/of/the/web/site");
  const std::string start = name.substr(0, name.size() - 1);
  for (const std::string& script : {name, to_upper(name), name + "  ", start + "é", start, name + "e", start + "%"})
    send(Request{.script = script}.datagram());
  for (const std::string& wanted : {name, start + "É", name + std::string(20, ' ')})
    CHECK(query(fmt::format("SELECT COUNT(*) FROM requests WHERE script_name = '{}'", wanted)) == Rows{"4"});
}

TEST_CASE_METHOD(Stack, "tests and groups of names stay right while their caches grow, and once they are full") {
  const std::string prefix = GENERATE("", "a/page/of/the/site/", "a/page/whose/name/is/longer/than/thirty-two/bytes/");
  const bool repeats_at_once = GENERATE(true, false);  // Otherwise a name comes again only after all the others.
  for (int i = 0; i < 60'000; ++i)
    send(Request{.script = fmt::format("/{}{}", prefix, repeats_at_once ? i / 3 : i % 20'000)}.datagram());
  for (const char* keys : {"script_name", "script_name, hostname"}) {
    CHECK(query(fmt::format("SELECT COUNT(*), MIN(n), MAX(n) FROM (SELECT COUNT(*) n FROM requests GROUP BY {}) t",
                            keys)) == Rows{"20000|3|3"});
  }
  CHECK(query("SELECT COUNT(*) FROM (SELECT DISTINCT script_name FROM requests) t") == Rows{"20000"});
  CHECK(query("SELECT COUNT(*) FROM requests WHERE script_name LIKE '%7'") == Rows{"6000"});
}

TEST_CASE_METHOD(Stack, "information_schema finds a table in each spelling that equals its name") {
  for (const char* name : {"cafe", "Cafe", "café", "cafes"}) query(fmt::format("CREATE VIEW `{}` AS SELECT 1", name));
  query("RENAME TABLE cafes TO CAFE");
  CHECK(query("SELECT table_name FROM information_schema.columns WHERE table_name = 'cafÉ '") ==
        Rows{"CAFE", "Cafe", "cafe", "café"});
}

TEST_CASE_METHOD(Traffic, "a random column of a derived table has one value in each row") {
  CHECK(query("SELECT SUM(r = r), COUNT(DISTINCT r) > 5000 FROM (SELECT RAND() r FROM requests) t") == Rows{"6000|1"});
}

TEST_CASE_METHOD(Traffic, "grouping a table gives what grouping a copy of its rows does") {
  query("SET time_zone = '+05:30'");
  query("CREATE TABLE retyped (id text, hostname text) ENGINE=PINBA COMMENT='request'");
  REQUIRE(query("SELECT COUNT(*) > 5000 FROM timeline_by_script_name") == Rows{"1"});  // Enough for a memo.
  for (const auto& [table, statement] : std::vector<std::pair<std::string, std::string_view>>{
           {"request", "SELECT hostname, COUNT(*), AVG(req_time), MAX(req_time), MIN(script_name) FROM {} GROUP BY 1"},
           {"request", "SELECT `schema`, status, COUNT(`schema`), id, COUNT(DISTINCT hostname) FROM {} GROUP BY 1, 2"},
           {"request", "SELECT LEFT(script_name, 2), SUM(req_time * 2), PERCENTILE(req_time, 90) FROM {} GROUP BY 1"},
           {"request", "SELECT script_name, GROUP_CONCAT(hostname ORDER BY id) FROM {} WHERE status = 500 GROUP BY 1"},
           {"requests", "SELECT hostname, GROUP_CONCAT(script_name ORDER BY req_time DESC) FROM {} GROUP BY 1"},
           {"request", "SELECT COUNT(*), SUM(id) FROM {} WHERE id BETWEEN 3000 AND 5000"},
           {"request", "SELECT COUNT(*), MAX(id) FROM {} WHERE id > NULL"},
           {"request", "SELECT status, COUNT(*) FROM {} WHERE id IN (1, 7, 7000) GROUP BY 1"},
           {"request",
            "SELECT s, (SELECT SUM(id) FROM {} WHERE status = s) FROM (SELECT 200 s UNION SELECT 500 UNION SELECT 1 "
            "UNION SELECT 200.0e0) u"},
           {"requests",
            "SELECT hostname, MIN(time), COUNT(*) FROM {} WHERE time > NOW() - INTERVAL 20 SECOND GROUP BY 1"},
           {"retyped", "SELECT hostname, COUNT(*) FROM {} GROUP BY 1"},
           {"retyped", "SELECT id, COUNT(*) FROM {} GROUP BY 1"},
           {"timeline_by_script_name", "SELECT script_name, SUM(req_count) FROM {} GROUP BY 1"},
           {"timeline_by_script_name", "SELECT BINARY script_name, SUM(req_count) FROM {} GROUP BY 1"},
           {"request", "SELECT BINARY script_name, BINARY status, COUNT(*) FROM {} GROUP BY 1, 2"},
       }) {
    CAPTURE(statement);
    const Rows direct = query(fmt::format(fmt::runtime(statement), table));
    CHECK_FALSE(direct.empty());
    CHECK(direct == query(fmt::format(fmt::runtime(statement), "(SELECT * FROM " + table + ") t")));
  }
}

TEST_CASE_METHOD(Traffic, "the top rows of a report are the first of all its rows") {
  query("CREATE TABLE retyped (req_count text, req_per_sec int, req_time_total int) ENGINE=PINBA COMMENT='report1'");
  for (const char* table : {"report_by_script_name", "report_by_script_and_status", "retyped"}) {
    for (const char* order : {"req_count DESC", "req_count", "req_per_sec DESC", "3 DESC, 1", "3, 1 DESC"}) {
      for (const char* where : {"", "WHERE req_count <> 3"}) {
        const std::string statement = fmt::format("SELECT * FROM {} {} ORDER BY {}", table, where, order);
        CAPTURE(statement);
        const Rows all = query(statement);
        CHECK(query(statement + " LIMIT 1") == Rows(all.begin(), all.begin() + 1));
        CHECK(query(statement + " LIMIT 20, 10") == Rows(all.begin() + 20, all.begin() + 30));
      }
    }
  }
  CHECK(query("SELECT (SELECT req_count FROM report_by_script_name ORDER BY 1 LIMIT 1) > 0, SUM(req_count) FROM "
              "report_by_script_name") == Rows{"1|6000"});
  CHECK(query("(SELECT req_count > 0 FROM report_by_script_name ORDER BY req_count LIMIT 1) UNION ALL SELECT "
              "SUM(req_count) FROM report_by_script_name") == Rows{"1", "6000"});
  for (const std::string statement :
       {"SELECT script_name FROM report_by_script_name WHERE req_count < 20 ORDER BY req_time_percent DESC",
        "SELECT time, script_name FROM timeline_by_script_name ORDER BY req_time_total DESC"}) {
    CHECK(query(statement + " LIMIT 1").at(0) == query(statement).at(0));
  }
  // Each run of the subquery starts without the last one's bar.
  CHECK(query("SELECT (SELECT req_count FROM report_by_script_name WHERE req_count < cap ORDER BY 1 DESC LIMIT 1) "
              "FROM (SELECT 1000 cap UNION ALL SELECT 15) caps") ==
        query("SELECT (SELECT MAX(req_count) FROM report_by_script_name WHERE req_count < cap) "
              "FROM (SELECT 1000 cap UNION ALL SELECT 15) caps"));
}

}  // namespace pinbad::catalog
