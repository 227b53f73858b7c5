#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "catalog/tables/content.h"

namespace pinbad::catalog {

// Every value that a raw table can show. Those from request_tags on need storage or, from timer_id on, a timer.
enum class Cell : std::uint8_t {
  request_id,
  time,
  timestamp,
  hostname,
  server_name,
  script_name,
  schema,
  schema_or_null,
  status,
  request_count,
  request_time,
  ru_utime,
  ru_stime,
  document_size,
  memory_peak,
  memory_footprint,
  timer_count,
  tag_count,
  request_tags,
  timer_breakdown,
  timer_id,
  timer_value,
  timer_hits,
  timer_ru_utime,
  timer_ru_stime,
  timer_tag_set,
  tag_id,
  tag_value,
};

struct RawColumn {
  std::string_view name;
  Cell cell;
  sql::Type type = sql::Type::integer;  // A size is in bytes as an integer, and in KiB as a real.
  std::uint32_t width = 0;              // Text is cut to it.
  std::optional<report::Attribute> attribute;
};

[[nodiscard]] std::span<const RawColumn> classic_request_columns();
[[nodiscard]] std::span<const RawColumn> classic_timer_columns();
[[nodiscard]] std::span<const RawColumn> classic_timertag_columns();
[[nodiscard]] std::span<const RawColumn> requests_columns();
[[nodiscard]] std::span<const RawColumn> slow_requests_columns();
[[nodiscard]] std::span<const RawColumn> timers_columns();

// Its columns and keys.
[[nodiscard]] Content describe_raw_table(std::span<const RawColumn> columns);

}  // namespace pinbad::catalog
