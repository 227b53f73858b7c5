#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "pinbad/catalog/catalog.h"
#include "pinbad/history/history.h"
#include "pinbad/ingest/intake.h"
#include "pinbad/pool/pool.h"
#include "pinbad/report/builder.h"
#include "pinbad/sql/session.h"

namespace pinbad::test {

// All of pinbad from datagram to SQL result, without sockets, on a clock that moves when told to.
class Stack {
 public:
  struct Options {
    pool::Options pool{.memory = 16 << 20};
    report::BuilderOptions builder;
    catalog::Options catalog;
    std::size_t query_memory = 256 * kMiB;
    Duration later{};  // Than a ManualClock starts, on the wall clock.
  };

  // Throws std::runtime_error if the catalog does not open.
  explicit Stack(const Options& options)
      : query_memory(options.query_memory),
        pool(options.pool, set_clock(options.later)),
        intake(pool, {}, Log()),
        builder(pool, clock, options.builder, query_memory, Log()),
        catalog(open(options.catalog)),
        engine(*catalog, clock, query_memory, {}),
        session(engine, {.connection_id = 1, .user = "root", .admin = true}, [] {}) {
    builder.catch_up();
    std::ignore = session.use_database(catalog::kDefaultDatabase);
  }
  Stack() : Stack(Options{}) {}

  void send(std::string_view payload, ingest::Protocol protocol = ingest::Protocol::pinba) {
    const ingest::Datagram datagram{source_, payload};
    intake.accept(0, {&datagram, 1}, clock.moment(), protocol);
  }

  // Each row as text, with its cells joined by '|'. Throws sql::Error.
  std::vector<std::string> query(std::string_view statement) {
    builder.catch_up();
    TextSink sink;
    if (const auto outcome = session.execute(statement, false, sink); !outcome) throw sql::Error(outcome.error());
    return std::move(sink.rows);
  }

  ManualClock clock;
  MemoryBudget query_memory;
  pool::Pool pool;
  ingest::Intake intake;
  report::Builder builder;
  std::unique_ptr<catalog::Catalog> catalog;
  sql::Engine engine;
  sql::Session session;

 private:
  struct TextSink final : sql::ResultSink {
    void begin(std::span<const sql::ResultColumn> given) override { columns.assign(given.begin(), given.end()); }
    void row(std::span<const sql::Value> values) override {
      std::string& text = rows.emplace_back();
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (i > 0) text += '|';
        if (values[i].is_null()) {
          text += "NULL";
        } else {
          sql::append_text(values[i], columns[i].decimals, text);
        }
      }
    }

    std::vector<sql::ResultColumn> columns;
    std::vector<std::string> rows;
  };

  Instant set_clock(Duration later) {
    clock.step_wall(later);
    return clock.now();
  }

  std::unique_ptr<catalog::Catalog> open(const catalog::Options& options) {
    auto opened = catalog::Catalog::open(options, {clock, intake, pool, builder, query_memory});
    if (!opened) throw std::runtime_error(opened.error());
    return std::move(*opened);
  }

  const Address source_ = *Address::parse("127.0.0.1");
};

}  // namespace pinbad::test
