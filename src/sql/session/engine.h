#pragma once

#include "pinbad/sql/catalog.h"
#include "pinbad/sql/session.h"
#include "sql/session/processes.h"

namespace pinbad::sql {

struct Engine::Shared {
  [[nodiscard]] std::vector<NamedValue> status() const;

  Catalog& catalog;
  const Clock& clock;
  const EngineOptions options;
  const Instant started = clock.now();
  MemoryBudget budget{options.query_memory};
  MemoryBudget variables_share{options.query_memory / 4};
  ProcessList processes{clock};
};

}  // namespace pinbad::sql
