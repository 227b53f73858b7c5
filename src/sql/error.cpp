#include "pinbad/sql/error.h"

namespace pinbad::sql {

std::string_view sql_state(ErrorCode code) {
  using enum ErrorCode;
  switch (code) {
    case out_of_memory:
      return "HY001";
    case too_many_connections:
      return "08004";
    case bad_handshake:
    case unknown_command:
    case packet_too_large:
      return "08S01";
    case access_denied:
      return "28000";
    case no_database:
      return "3D000";
    case table_exists:
      return "42S01";
    case bad_table:
    case unknown_table:
      return "42S02";
    case duplicate_column:
      return "42S21";
    case unknown_column:
      return "42S22";
    case ambiguous_column:
      return "23000";
    case unknown_database:
    case cannot_group_on:
    case syntax:
    case duplicate_table:
    case bad_database_name:
    case bad_table_name:
    case unknown_character_set:
    case bad_regexp:
    case needs_admin:
    case bad_variable_value:
    case too_many_statements:
      return "42000";
    case union_mismatch:
    case operand_columns:
    case subquery_rows:
      return "21000";
    case truncated_value:
      return "22007";
    case division_by_zero:
      return "22012";
    case out_of_range:
      return "22003";
    case interrupted:
      return "70100";
    default:
      return "HY000";
  }
}

}  // namespace pinbad::sql
