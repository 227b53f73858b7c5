#pragma once

#include <span>
#include <vector>

#include "pinbad/sql/ast.h"
#include "sql/context/session_state.h"
#include "sql/session/visible_tables.h"

namespace pinbad::sql {

// Carries out one statement for a session. Requires a value for each parameter. Throws Error.
void run_statement(const ast::Statement& statement, std::span<const Value> parameters, Engine::Shared& engine,
                   SessionState& session, Context& context, ResultSink& sink);

// The columns that the statement would give, if it is a query. Reads no table. Throws Error.
[[nodiscard]] std::vector<ResultColumn> describe_statement(const ast::Statement& statement, Engine::Shared& engine,
                                                           SessionState& session, Context& context);

}  // namespace pinbad::sql
