#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "mysql/protocol/connection_memory.h"
#include "mysql/protocol/parameters.h"
#include "pinbad/mysql/server.h"
#include "pinbad/sql/session.h"

namespace pinbad::mysql {

struct Statement {
  sql::Prepared prepared;  // Holds little but its text.
  ParameterState parameters;
  std::optional<sql::Error> long_data_error;  // Long data gets no reply, so its error waits for the execution.
  std::size_t bytes = 0;
  std::size_t long_data_bytes = 0;
};

// One connection's prepared statements, within their limits. Refusals are thrown as sql::Error. Not thread-safe.
class Statements {
 public:
  Statements(const Limits& limits, MemoryBudget& budget) : limits_(limits), lease_(budget, kLeaseFreeBytes) {}

  // Gives the new statement's id.
  [[nodiscard]] std::uint32_t add(const sql::Prepared& prepared);
  [[nodiscard]] Statement& at(std::uint32_t id);

  // These ignore an unknown id, and never throw sql::Error.
  void remove(std::uint32_t id);
  void add_long_data(std::uint32_t id, std::size_t parameter, std::string_view data);

  void drop_long_data(Statement& statement);
  void clear();

 private:
  const Limits& limits_;
  MemoryLease lease_;
  std::size_t statement_bytes_ = 0;  // The part of the lease that is not long data.
  std::map<std::uint32_t, Statement> statements_;
  std::uint32_t last_id_ = 0;
};

}  // namespace pinbad::mysql
