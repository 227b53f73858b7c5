// Runs a script over the test catalog, with little memory and a clock that moves as the engine looks at it.

#include <cstdint>
#include <cstdlib>

#include "pinbad/base/text.h"
#include "sql/test_catalog.h"

namespace {

using namespace pinbad;
using namespace pinbad::sql;

class HurriedClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return Instant(std::chrono::seconds(++seconds_)); }
  [[nodiscard]] WallTime wall() const override { return ManualClock().wall(); }

 private:
  mutable std::int64_t seconds_ = 0;
};

void require(bool promise) {
  if (!promise) std::abort();
}

void check_round_trip(const TableInfo& table) {
  const std::string text = create_table_sql(table, !table.name.database.empty());
  require(std::get<ast::CreateTable>(parse_script(text).at(0).body).definition == table);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view script(reinterpret_cast<const char*>(data), size);
  const HurriedClock clock;
  testing::TestCatalog catalog(/*requests=*/4);
  MemoryBudget memory(3 * kMiB);
  Engine engine(catalog, clock, memory, {.query_time_max = std::chrono::seconds(40)});
  Session session(engine, {.connection_id = 1, .user = "root", .admin = true}, {});
  require(session.use_database("pinba").has_value());

  for (std::string_view rest = script; !rest.empty();) {
    testing::TextSink sink;
    const auto outcome = session.execute(rest, true, sink);
    require(is_utf8(sink.text));
    // Only an exception that is not the engine's own comes out as a general error.
    require(outcome || (is_utf8(outcome.error().what()) && outcome.error().code() != ErrorCode::general));
    rest = outcome ? outcome->rest : "";
  }

  if (const auto prepared = session.prepare(script); prepared && prepared->parameter_count > 0) {
    testing::TextSink sink;
    std::ignore = session.execute(*prepared, std::vector(prepared->parameter_count, Value::of_text("1")), sink);
  }
  for (const auto& table : catalog.tables("pinba")) {
    const TableInfo& info = table->info();
    const bool made_by_script = dynamic_cast<const testing::TestTable&>(*table).cell == nullptr;
    if (made_by_script && info.view_select.empty() && info.create_statement.empty()) check_round_trip(info);
  }
  return 0;
}
