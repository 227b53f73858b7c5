#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pinbad/sql/ast.h"

// From SQL text to statements, and back.
namespace pinbad::sql {

// Parses statements that semicolons separate, leaving out empty ones. They point into `text`.
// Throws Error, with the line and the place in its message.
[[nodiscard]] std::vector<ast::Statement> parse_script(std::string_view text);

// A CREATE TABLE in the layout of MySQL's SHOW CREATE TABLE, without a semicolon. It parses back to `table`.
// `qualified` puts the database before the name.
[[nodiscard]] std::string create_table_sql(const TableInfo& table, bool qualified);

[[nodiscard]] std::string declared_type(const Column& column);  // As DESCRIBE shows it, such as "varchar(64)".
[[nodiscard]] std::string quote_identifier(std::string_view name);
[[nodiscard]] std::string quote_string(std::string_view text);

}  // namespace pinbad::sql
