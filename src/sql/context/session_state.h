#pragma once

#include <string>
#include <vector>

#include "pinbad/sql/session.h"
#include "sql/context/context.h"
#include "sql/context/variables.h"

namespace pinbad::sql {

// What a session keeps between statements.
struct SessionState {
  Identity identity;
  Variables variables;
  MemoryLease variable_lease;
  std::string database;  // Empty if none is selected.
  bool in_transaction = false;
  std::uint64_t found_rows = 0;   // Of the last SELECT, as FOUND_ROWS() gives it.
  std::vector<Warning> warnings;  // Of the last statement other than SHOW WARNINGS.

  // `name` with its database filled in. Throws Error if there is none to fill in.
  [[nodiscard]] TableName qualified(TableName name) const {
    if (name.database.empty()) name.database = database;
    if (name.database.empty()) throw Error(ErrorCode::no_database, "No database selected");
    return name;
  }
};

}  // namespace pinbad::sql
