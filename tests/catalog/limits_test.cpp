// What a user is told at each limit of the pool, the reports and the definitions.

#include "catalog/helpers.h"

namespace pinbad::catalog {

using namespace std::chrono_literals;
using Catch::Contains;
using Catch::StartsWith;

TEST_CASE("a scan that the pool overtakes fails, and ingest loses nothing") {
  struct SlowReader final : sql::ResultSink {
    void begin(std::span<const sql::ResultColumn> /*columns*/) override {}
    void row(std::span<const sql::Value> /*values*/) override {
      if (rows++ == 0) fill_pool();
    }
    void fill_pool() {
      const std::string datagram = Request{.timers = std::vector<test::Timer>(1000, {{{"a", "x"}}})}.datagram();
      for (int i = 0; i < 150; ++i) {
        stack.send(datagram);
        stack.builder.catch_up();
      }
    }

    Stack stack{{.pool = {.memory = 0}}};
    int rows = 0;
  } reader;
  reader.fill_pool();
  const auto outcome = reader.stack.session.execute("SELECT id FROM request", false, reader);
  REQUIRE_FALSE(outcome.has_value());
  CHECK_THAT(outcome.error().what(), Contains("pinba_pool_memory"));
  CHECK(reader.stack.query("SELECT req_count FROM info") == Rows{"300"});
}

TEST_CASE("a report that has given up slices says how much it covers") {
  Stack stack(
      {.builder = {.window = 60s, .memory = 192 << 10, .slow_requests_per_script = 0}, .catalog = {.window = 60s}});
  for (int second = 0; second < 59; ++second, stack.clock.advance(1s)) {
    for (int i = 0; i < 90; ++i) stack.send(Request{.script = std::to_string(i)}.datagram());
    stack.builder.catch_up();
  }
  CHECK_THAT(warnings_of(stack, "SELECT * FROM report_by_script_name"),
             Contains("covers only") && Contains("pinba_report_memory"));
  CHECK(stack.query("SELECT ROUND(SUM(req_per_sec)) FROM report_by_script_name") == Rows{"90"});
}

TEST_CASE_METHOD(Stack, "a statement lists the rows of a table once, and each list counts in query_memory") {
  for (int i = 0; i < 8000; ++i) send(Request{.script = std::to_string(i)}.datagram());
  builder.catch_up();
  MemoryBudget little(512 * kKiB);
  sql::Engine small(*catalog, clock, little, {});
  sql::Session reader(small, {.connection_id = 2, .user = "reader"}, {});
  const auto error_reading = [&](const std::vector<std::string>& tables) {
    struct Ignoring final : sql::ResultSink {
      void begin(std::span<const sql::ResultColumn> /*columns*/) override {}
      void row(std::span<const sql::Value> /*values*/) override {}
    } sink;
    std::string statement = "SELECT ''";
    for (const std::string& table : tables) statement += " UNION ALL SELECT MAX(script_name) FROM pinba." + table;
    const auto outcome = reader.execute(statement, false, sink);
    return outcome ? 0 : static_cast<int>(outcome.error().code());
  };
  CHECK(error_reading(std::vector<std::string>(20, "report_by_script_name")) == 0);

  std::vector<std::string> twins;
  for (int i = 0; i < 20; ++i)
    query(fmt::format("CREATE TABLE {} COMMENT='report1'", twins.emplace_back(fmt::format("t{}", i))));
  CHECK(error_reading(twins) == 1037);
}

TEST_CASE_METHOD(Stack, "a change that cannot be made is refused with its cause") {
  std::string columns = "c text";
  std::string keys = "TAG('t')";
  for (int i = 0; i < 40; ++i) {
    columns += fmt::format(", c{} text COMMENT '{}'", i, std::string(500, 'x'));
    keys += fmt::format(", TAG('t{}')", i);
  }
  const Rows tables = query("SHOW TABLES");
  for (const auto& [statement, want] : std::vector<std::pair<std::string, const char*>>{
           {"CREATE TABLE t (" + columns + ") COMMENT='info'", "longer than 16384 bytes"},
           {"CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) FROM requests GROUP BY " + keys, "more than 32 keys"},
           {"CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) FROM requests GROUP BY TAG(hostname)", "one string"},
           {"CREATE TABLE t COMMENT='v2/request/60/~host/95/no_filters'", "'95' is not"},
           {"CREATE TABLE missing.t COMMENT='info'", "1049: Unknown database 'missing'"},
           {"DROP DATABASE missing", "1008: Can't drop database 'missing'"},
           {"RENAME TABLE info TO t, missing TO u", "1146: Table 'pinba.missing'"},
       }) {
    CHECK_THAT(error_of(*this, statement), Contains(want));
  }
  CHECK(query("SHOW TABLES") == tables);
  CHECK_THAT(warnings_of(*this, "DROP DATABASE IF EXISTS missing"), Contains("doesn't exist"));
  query("CREATE DATABASE twice");
  CHECK_THAT(error_of(*this, "CREATE DATABASE twice"), StartsWith("1007"));
}

TEST_CASE_METHOD(Stack, "sums that pass 53 bits stay right, and expire to nothing") {
  constexpr float kLongest = 30 * 24 * 3600;
  query("CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) n, SUM(value) total FROM timers");
  const std::string datagram = Request{.timers = std::vector<test::Timer>(1000, {{{"a", "x"}}, kLongest})}.datagram();
  for (int i = 0; i < 4; ++i) send(datagram);
  CHECK(query("SELECT * FROM v") == Rows{"4000|10368000000"});
  clock.advance(901s);
  CHECK(query("SELECT * FROM v") == Rows{"0|NULL"});
}

TEST_CASE_METHOD(Stack, "a view sums peak memory") {
  query("CREATE MATERIALIZED VIEW v AS SELECT SUM(mem_peak_usage) FROM requests");
  for (int i = 0; i < 2; ++i) send(Request{}.datagram());
  CHECK(query("SELECT * FROM v") == Rows{"2097152"});
}

}  // namespace pinbad::catalog
