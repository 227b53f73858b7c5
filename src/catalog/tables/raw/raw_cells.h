#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "catalog/tables/raw/raw_columns.h"
#include "pinbad/base/text.h"

// The cells of a request, wherever it is kept.
namespace pinbad::catalog {

inline bool is_plain(Cell cell) { return cell < Cell::request_tags; }

sql::Value integer_cell(auto number) { return sql::Value::of_integer(static_cast<std::int64_t>(number)); }
inline sql::Value seconds_cell(float time) {
  return sql::Value::of_real(static_cast<double>(pool::to_micros(time)) / kSeconds);
}
inline sql::Value text_or_null(std::optional<std::string_view> text) {
  return text ? sql::Value::of_text(*text) : sql::Value();
}

// Requires is_plain(cell). `at` gives its heap(), request(), request_id() and arrival().
[[gnu::always_inline]] inline sql::Value plain_cell(Cell cell, const RawColumn& column, const auto& at) {
  const pool::RequestRecord& request = at.request();
  const auto text = [&](pool::Ref ref) { return sql::Value::of_text(cut_utf8(at.heap().text(ref), column.width)); };
  const auto size = [&](std::uint32_t bytes) {
    return column.type == sql::Type::real ? sql::Value::of_real(bytes / kKibibytes) : integer_cell(bytes);
  };
  // clang-format off
  switch (cell) {
    case Cell::request_id:       return integer_cell(at.request_id());
    case Cell::time:             return integer_cell(at.arrival().time_since_epoch().count());
    case Cell::timestamp:        return integer_cell(at.arrival().time_since_epoch() / std::chrono::seconds(1));
    case Cell::hostname:         return text(request.hostname);
    case Cell::server_name:      return text(request.server_name);
    case Cell::script_name:      return text(request.script_name);
    case Cell::schema:           return text(request.schema);
    case Cell::schema_or_null:   return at.heap().text(request.schema).empty() ? sql::Value() : text(request.schema);
    case Cell::status:           return integer_cell(request.numbers.status);
    case Cell::request_count:    return integer_cell(std::max(request.numbers.request_count, 1U));
    case Cell::request_time:     return seconds_cell(request.numbers.time);
    case Cell::ru_utime:         return seconds_cell(request.numbers.ru_utime);
    case Cell::ru_stime:         return seconds_cell(request.numbers.ru_stime);
    case Cell::document_size:    return size(request.numbers.document_size);
    case Cell::memory_peak:      return size(request.numbers.memory_peak);
    case Cell::memory_footprint: return size(request.numbers.memory_footprint);
    case Cell::timer_count:      return integer_cell(request.timer_count);
    default:                     return integer_cell(request.tag_count);
  }
  // clang-format on
}

// The request's tags, or its timers.
[[nodiscard]] sql::Value formatted_cell(const RawColumn& column, pool::Heap heap, const pool::RequestRecord& request,
                                        std::string& storage);

}  // namespace pinbad::catalog
