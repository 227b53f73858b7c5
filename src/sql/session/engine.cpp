#include "sql/session/engine.h"

#include <algorithm>

#include "pinbad/base/text.h"

namespace pinbad::sql {

Engine::Engine(Catalog& catalog, const Clock& clock, MemoryBudget& query_memory, EngineOptions options)
    : shared_(new Shared{catalog, clock, query_memory, std::move(options)}) {}

Engine::~Engine() = default;

std::vector<NamedValue> Engine::status() const { return shared_->status(); }

std::vector<NamedValue> Engine::Shared::status() const {
  std::vector<NamedValue> rows = options.global_status ? options.global_status() : std::vector<NamedValue>();
  std::vector<NamedValue> own = processes.status();
  own.insert(own.end(), {{"Uptime", (clock.now() - started) / std::chrono::seconds(1)},
                         {"Query_memory_used", static_cast<std::int64_t>(query_memory.used())},
                         {"Open_tables", 0},
                         {"Opened_tables", 0}});
  for (NamedValue& row : own) {
    if (std::ranges::count(rows, row.name, &NamedValue::name) == 0) rows.push_back(std::move(row));
  }
  std::ranges::sort(rows, {}, [](const NamedValue& row) { return to_lower(row.name); });
  return rows;
}

}  // namespace pinbad::sql
