#pragma once

#include <optional>
#include <string_view>

#include "pinbad/report/spec.h"
#include "pinbad/sql/value.h"

namespace pinbad::catalog {

// A column of the table `requests` or `timers`, as a materialized view sees it.
struct FlatColumn {
  sql::Type type;                              // A real is in seconds.
  std::optional<report::Attribute> attribute;  // Nothing if reports cannot use it.
};

// Nothing if the table has no such column.
[[nodiscard]] std::optional<FlatColumn> find_flat_column(report::Source table, std::string_view name);

}  // namespace pinbad::catalog
