#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "catalog/tables/provider.h"

namespace pinbad::catalog {

// A column of a table that has a row for each request, timer or timer's tag.
struct RawColumn {
  enum class Kind : std::uint8_t {
    number,        // Of `field`.
    name,          // Of `field`.
    name_or_null,  // The same, but NULL if it is empty.
    timer_tags,    // The field of that name.
    request_id,
    timer_id,
    time,
    timestamp,
    request_tags,
    timer_breakdown,
    tag_id,
    tag_value,
    weight,
  };

  std::string_view name;
  Kind kind;
  sql::Type type = sql::Type::integer;
  std::uint32_t width = 0;  // Text is cut to it.
  const pool::Field* field = nullptr;
  double divisor = 1;
  bool invisible = false;
};

using RawColumns = std::vector<RawColumn>;

[[nodiscard]] RawColumns classic_request_columns();
[[nodiscard]] RawColumns classic_timer_columns();
[[nodiscard]] RawColumns classic_timertag_columns();
[[nodiscard]] RawColumns slow_requests_columns();
[[nodiscard]] RawColumns sample_columns(pool::Level level);

// Those of `requests`, or of `timers`. Every field of that level that has a column name is among them.
[[nodiscard]] RawColumns flat_columns(pool::Level level);

// Gives `provider` these columns, and their keys.
void describe_raw_table(const RawColumns& columns, TableProvider& provider);

}  // namespace pinbad::catalog
