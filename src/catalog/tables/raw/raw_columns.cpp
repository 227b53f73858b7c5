#include "catalog/tables/raw/raw_columns.h"

#include <algorithm>
#include <array>

#include "catalog/compile/classic_widths.h"
#include "catalog/tables/raw/flat_columns.h"
#include "pinbad/base/text.h"

namespace pinbad::catalog {
namespace {

using report::Attribute;
using sql::Type;

constexpr std::uint32_t kWide = pool::kTextBytesMax;

constexpr auto kClassicRequest = std::to_array<RawColumn>({
    {"id", Cell::request_id},
    {"hostname", Cell::hostname, Type::text, classic_width::kHostname},
    {"req_count", Cell::request_count},
    {"server_name", Cell::server_name, Type::text, classic_width::kServerName},
    {"script_name", Cell::script_name, Type::text, classic_width::kScriptName},
    {"doc_size", Cell::document_size, Type::real},
    {"mem_peak_usage", Cell::memory_peak, Type::real},
    {"req_time", Cell::request_time, Type::real},
    {"ru_utime", Cell::ru_utime, Type::real},
    {"ru_stime", Cell::ru_stime, Type::real},
    {"timers_cnt", Cell::timer_count},
    {"status", Cell::status},
    {"memory_footprint", Cell::memory_footprint, Type::real},
    {"schema", Cell::schema_or_null, Type::text, classic_width::kSchema},
    {"tags_cnt", Cell::tag_count},
    {"tags", Cell::request_tags, Type::text, classic_width::kTag},
    {"timestamp", Cell::timestamp},
});

constexpr auto kClassicTimer = std::to_array<RawColumn>({
    {"id", Cell::timer_id},
    {"request_id", Cell::request_id},
    {"hit_count", Cell::timer_hits},
    {"value", Cell::timer_value, Type::real},
});

constexpr auto kClassicTimerTag = std::to_array<RawColumn>({
    {"timer_id", Cell::timer_id},
    {"tag_id", Cell::tag_id},
    {"value", Cell::tag_value, Type::text, classic_width::kTag},
});

// What `requests` and `timers` both say of a request.
constexpr auto kOfRequest = std::to_array<RawColumn>({
    {"time", Cell::time, Type::datetime},
    {"hostname", Cell::hostname, Type::text, kWide, Attribute::hostname},
    {"server_name", Cell::server_name, Type::text, kWide, Attribute::server_name},
    {"script_name", Cell::script_name, Type::text, kWide, Attribute::script_name},
    {"schema", Cell::schema, Type::text, kWide, Attribute::schema},
    {"status", Cell::status, Type::integer, 0, Attribute::status},
    {"req_time", Cell::request_time, Type::real, 0, Attribute::request_time},
});

template <std::size_t kBefore, std::size_t kAfter>
constexpr auto around_request(const RawColumn (&before)[kBefore], const RawColumn (&after)[kAfter]) {
  std::array<RawColumn, kBefore + kOfRequest.size() + kAfter> all{};
  std::ranges::copy(after, std::ranges::copy(kOfRequest, std::ranges::copy(before, all.begin()).out).out);
  return all;
}

constexpr auto kSlowRequests =
    around_request({{"id", Cell::request_id}},
                   {
                       {"ru_utime", Cell::ru_utime, Type::real, 0, Attribute::ru_utime},
                       {"ru_stime", Cell::ru_stime, Type::real, 0, Attribute::ru_stime},
                       {"doc_size", Cell::document_size, Type::integer, 0, Attribute::document_size},
                       {"mem_peak_usage", Cell::memory_peak, Type::integer, 0, Attribute::memory_peak},
                       {"memory_footprint", Cell::memory_footprint, Type::integer, 0, Attribute::memory_footprint},
                       {"timers_cnt", Cell::timer_count, Type::integer, 0, Attribute::timer_count},
                       {"tags", Cell::request_tags, Type::text, kWide},
                       {"timers", Cell::timer_breakdown, Type::text},
                   });

constexpr std::span<const RawColumn> kRequests = std::span(kSlowRequests).first(kSlowRequests.size() - 1);

constexpr auto kTimers =
    around_request({{"id", Cell::timer_id}, {"request_id", Cell::request_id}},
                   {
                       {"value", Cell::timer_value, Type::real, 0, Attribute::timer_value},
                       {"hit_count", Cell::timer_hits, Type::integer, 0, Attribute::timer_hits},
                       {"ru_utime", Cell::timer_ru_utime, Type::real, 0, Attribute::timer_ru_utime},
                       {"ru_stime", Cell::timer_ru_stime, Type::real, 0, Attribute::timer_ru_stime},
                       {"tags", Cell::timer_tag_set, Type::text, kWide, Attribute::timer_tag_set},
                       {"request_tags", Cell::request_tags, Type::text, kWide},
                   });

bool is_id(Cell cell) { return cell == Cell::request_id || cell == Cell::timer_id; }

}  // namespace

std::span<const RawColumn> classic_request_columns() { return kClassicRequest; }
std::span<const RawColumn> classic_timer_columns() { return kClassicTimer; }
std::span<const RawColumn> classic_timertag_columns() { return kClassicTimerTag; }
std::span<const RawColumn> requests_columns() { return kRequests; }
std::span<const RawColumn> slow_requests_columns() { return kSlowRequests; }
std::span<const RawColumn> timers_columns() { return kTimers; }

Content describe_raw_table(std::span<const RawColumn> columns) {
  Content content;
  for (const RawColumn& raw : columns) {
    content.columns.push_back({.name = std::string(raw.name),
                               .type = raw.type,
                               .length = raw.cell == Cell::request_tags ? kWide : raw.width,
                               .nullable = !is_id(raw.cell) && raw.cell != Cell::tag_id,
                               .seekable = is_id(raw.cell),
                               .decimals = static_cast<std::uint8_t>(raw.cell == Cell::time ? 6 : 0)});
    if (raw.name == "id") content.keys.push_back({"PRIMARY", true, {"id"}});
    if (raw.name != "id" && is_id(raw.cell))
      content.keys.push_back({std::string(raw.name), false, {std::string(raw.name)}});
  }
  return content;
}

std::optional<FlatColumn> find_flat_column(report::Source table, std::string_view name) {
  for (const RawColumn& column : table == report::Source::requests ? kRequests : kTimers) {
    if (equals_ignoring_case(column.name, name)) return FlatColumn{column.type, column.attribute};
  }
  return std::nullopt;
}

}  // namespace pinbad::catalog
