#pragma once

#include <expected>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/base/log.h"
#include "pinbad/base/statistic.h"
#include "pinbad/incident/thresholds.h"
#include "pinbad/report/builder.h"
#include "pinbad/sql/catalog.h"
#include "pinbad/sql/session.h"

namespace pinbad::history {
class History;
}
namespace pinbad::incident {
class Monitor;
}
namespace pinbad::ingest {
class Intake;
}
namespace pinbad::notify {
class Notifier;
}

namespace pinbad::catalog {

inline constexpr std::string_view kDefaultDatabase = "pinba";

struct Options {
  std::filesystem::path datadir;  // Made if it is missing. Empty: definitions last until exit.
  Duration window = std::chrono::seconds(900);
  Duration v2_default_window = std::chrono::seconds(60);
  Duration histogram_max_time = std::chrono::seconds(10);
  std::uint32_t histogram_size = 1024;  // At most 65,536.
  Duration timeline_step = std::chrono::seconds(10);
  Duration timeline_history = std::chrono::hours(1);
  Duration timeline_coarse_step = std::chrono::minutes(5);  // A multiple of timeline_step.
  Duration timeline_coarse_history = std::chrono::hours(24);
  std::size_t timeline_keys_max = 2000;          // In each step.
  std::vector<std::string> timeline_timer_tags;  // The keys of timeline_by_timer; if empty, the whole tag set.
  std::size_t tables_max = 2000;                 // Tables, views and databases that users define.
  // No built-in table starts before its first read, and timelines have no coarse steps, history or times of errors.
  bool serves_only_finder = false;
  incident::Thresholds incident_thresholds;
};

// What the tables show. All of it must outlive the catalog.
struct Sources {
  const Clock& clock;
  const ingest::Intake& intake;
  const pool::Pool& pool;
  report::Builder& builder;
  MemoryBudget& query_memory;
  incident::Monitor& incidents;
  notify::Notifier& notifier;
  history::History* history;  // Null if none is kept.
  Log log;
};

// What a built-in timeline counts. Requires the name of one, such as "timeline_by_hostname".
[[nodiscard]] report::ReportSpec timeline_spec(std::string_view name, const Options& options);

// The report behind a table, for those who export it.
struct NamedReport {
  report::ReportRef report;
  std::vector<std::string> key_names;  // One for each of its keys.
};

// Presents the pool and the reports as SQL tables, and keeps the users' definitions. Thread-safe.
class Catalog : public sql::Catalog {
 public:
  // Locks the data directory, loads its definitions, starts the reports that run from the start, and tells history of
  // the timelines. The error names the file and the cause.
  [[nodiscard]] static std::expected<std::unique_ptr<Catalog>, std::string> open(const Options& options,
                                                                                 const Sources& sources);

  // "table" in the default database, or "database.table". Nothing if there is no such table or it is not a report.
  [[nodiscard]] virtual std::optional<NamedReport> find_report(std::string_view name) const = 0;

  // The report for a spec that is derived from a table's, whose filters may be SQL. Throws sql::Error if those do not
  // fit.
  [[nodiscard]] virtual report::ReportRef acquire(const report::ReportSpec& spec) const = 0;

  // Of ingest, the pool, the reports, history and notifications. Those with the same name are adjacent.
  [[nodiscard]] virtual std::vector<Statistic> statistics() const = 0;

  // The Pinba_* rows of SHOW STATUS: the statistics, the version and what keeps messages from being sent.
  [[nodiscard]] virtual std::vector<sql::NamedValue> status() const = 0;
};

}  // namespace pinbad::catalog
