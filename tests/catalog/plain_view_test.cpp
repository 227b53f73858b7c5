#include "catalog/helpers.h"

namespace pinbad::catalog {

using namespace std::chrono_literals;
using Catch::Contains;

TEST_CASE_METHOD(Stack, "a view runs its SELECT whenever it is read, and is shown as a view") {
  const std::string select = "WITH r AS (SELECT * FROM requests) SELECT script_name, COUNT(*) FROM r GROUP BY 1";
  query("CREATE ALGORITHM=UNDEFINED DEFINER=`root`@`localhost` SQL SECURITY DEFINER VIEW pages (page, `n``s`) AS " +
        select);
  query("CREATE VIEW `busy pages` AS (SELECT page FROM pages WHERE `n``s` > 1)");
  send(Request{}.datagram());
  CHECK(query("SELECT * FROM `busy pages`").empty());
  send(Request{}.datagram());
  query("USE information_schema");
  CHECK(query("SELECT * FROM pinba.`busy pages`") == Rows{"/index.php"});
  CHECK_THAT(query("SHOW CREATE VIEW pinba.pages").at(0),
             Contains("|CREATE VIEW `pages` (`page`, `n``s`) AS " + select + "|"));
  CHECK(query("SELECT view_definition FROM views WHERE table_name = 'pages'") == Rows{select});
  CHECK(query("SELECT table_type FROM tables WHERE table_name = 'pages'") == Rows{"VIEW"});
  CHECK(query("SELECT column_name, data_type FROM columns WHERE table_name = 'pages'") ==
        Rows{"page|varchar", "n`s|bigint"});
}

TEST_CASE_METHOD(Stack, "a view that could not be read is refused") {
  query("CREATE VIEW a AS SELECT 1 x");
  query("CREATE VIEW b AS SELECT x FROM a");
  query("CREATE DATABASE other");
  query("SET sql_mode = 'PIPES_AS_CONCAT'");
  const auto [statement, error] = GENERATE(table<const char*, const char*>({
      {"CREATE VIEW a AS SELECT 2", "1050: Table 'a' already exists"},
      {"CREATE VIEW v AS SELECT * FROM requets",
       "1146: View 'pinba.v' cannot be read: Table 'pinba.requets' doesn't exist"},
      {"CREATE VIEW v AS SELECT nope FROM requests", "1054: "},
      {"CREATE VIEW v AS SELECT 1 x, 2 X", "1060: Duplicate column name 'X'"},
      {"CREATE VIEW v (x, y) AS SELECT 1", "names 2 columns, and its SELECT has 1"},
      {"CREATE VIEW v AS SELECT ?", "cannot have parameters"},
      {"CREATE VIEW v AS SELECT 'a' || 'b'", "use CONCAT"},
      {"CREATE VIEW nowhere.v AS SELECT 1", "1049: "},
      {"CREATE OR REPLACE VIEW a AS SELECT x FROM b", "View 'pinba.a' refers to itself"},
      {"CREATE OR REPLACE VIEW IF NOT EXISTS a AS SELECT 2", "exclude each other"},
      {"CREATE OR REPLACE MATERIALIZED VIEW a AS SELECT COUNT(*) FROM requests", "1347: "},
      {"RENAME TABLE a TO other.a", "cannot move to another database"},
      {"DELETE FROM a", "1031: "},
  }));
  CHECK_THAT(error_of(*this, statement), Contains(error));
  CHECK(query("SELECT * FROM b") == Rows{"1"});
}

TEST_CASE_METHOD(Stack, "a view that has lost its table says so, and hides no other table's columns") {
  query("CREATE VIEW a AS SELECT 1 x");
  query("CREATE VIEW b AS SELECT x FROM a");
  query("DROP VIEW a");
  CHECK_THAT(error_of(*this, "SELECT * FROM b"), Contains("1146: View 'pinba.b' cannot be read"));
  CHECK_THAT(error_of(*this, "DESCRIBE b"), Contains("1146: "));
  CHECK_THAT(warnings_of(*this, "SELECT COUNT(*) FROM information_schema.columns"), Contains("View 'pinba.b'"));
  CHECK_THAT(warnings_of(*this, "CREATE VIEW IF NOT EXISTS b AS SELECT x FROM a"), Contains("already exists"));
  query("CREATE OR REPLACE VIEW a AS SELECT 2 x");
  query("CREATE OR REPLACE VIEW a AS SELECT 3 x");
  CHECK(query("SELECT * FROM b") == Rows{"3"});
}

TEST_CASE_METHOD(Stack, "a filter on time reads only those steps through a view") {
  for (const std::uint32_t status : {500, 200, 200}) {
    send(Request{.status = status}.datagram());
    clock.advance(10s);
  }
  // It overflows on the first step.
  query("CREATE VIEW v AS SELECT time, SUM(status * 20000000000000000) s FROM timeline_by_status GROUP BY time");
  CHECK_THAT(error_of(*this, "SELECT * FROM v"), Contains("out of range"));
  CHECK(query("SELECT COUNT(*) FROM v WHERE time >= NOW() - INTERVAL 20 SECOND") == Rows{"2"});
}

}  // namespace pinbad::catalog
