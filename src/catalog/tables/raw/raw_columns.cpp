#include "catalog/tables/raw/raw_columns.h"

#include <algorithm>

namespace pinbad::catalog {
namespace {

using pool::field;
using pool::Level;
using sql::Type;
using Kind = RawColumn::Kind;

constexpr std::uint32_t kWide = pool::kTextBytesMax;

RawColumn shown(const pool::Field* field) {
  if (field->is_number()) return {field->column, Kind::number, type_of(*field), 0, field, divisor_of(field)};
  return {field->column, field->text != nullptr ? Kind::name : Kind::timer_tags, Type::text, kWide, field};
}

// As the Pinba engine shows it.
RawColumn classic(const pool::Field* field, std::string_view name = {}) {
  RawColumn column = shown(field);
  if (!name.empty()) column.name = name;
  if (column.width > 0) column.width = classic_width(field);
  if (field == pool::field("schema")) column.kind = Kind::name_or_null;
  column.type = type_of(*field, /*is_classic=*/true);
  column.divisor = divisor_of(field, /*is_classic=*/true);
  return column;
}

// A released table's SELECT * never changes, so the fields that came later follow as invisible columns.
RawColumns with_later_fields(RawColumns columns, Level level) {
  for (const pool::Field& later : pool::kFields) {
    if (later.level != level || later.column.empty() || std::ranges::count(columns, &later, &RawColumn::field) > 0)
      continue;
    columns.emplace_back(shown(&later)).invisible = true;
  }
  return columns;
}

RawColumns released_columns(Level level) {
  RawColumns columns{{"id", Kind::request_id}};
  if (level == Level::timer) columns = {{"id", Kind::timer_id}, {"request_id", Kind::request_id}};
  const auto show = [&](std::initializer_list<const pool::Field*> fields) {
    std::ranges::transform(fields, std::back_inserter(columns), shown);
  };
  columns.push_back({"time", Kind::time, Type::datetime});
  show({field("hostname"), field("server_name"), field("script_name"), field("schema"), field("status"),
        field("request_time")});
  if (level == Level::timer) {
    show({field("timer_value"), field("timer_hits"), field("timer_ru_utime"), field("timer_ru_stime"),
          field("timer_tags")});
  } else {
    show({field("ru_utime"), field("ru_stime"), field("document_size"), field("memory_peak"), field("memory_footprint"),
          field("timer_count")});
  }
  columns.push_back({level == Level::timer ? "request_tags" : "tags", Kind::request_tags, Type::text, kWide});
  return columns;
}

}  // namespace

RawColumns classic_request_columns() {
  return {{"id", Kind::request_id},
          classic(field("hostname")),
          classic(field("request_count"), "req_count"),
          classic(field("server_name")),
          classic(field("script_name")),
          classic(field("document_size")),
          classic(field("memory_peak")),
          classic(field("request_time")),
          classic(field("ru_utime")),
          classic(field("ru_stime")),
          classic(field("timer_count")),
          classic(field("status")),
          classic(field("memory_footprint")),
          classic(field("schema")),
          classic(field("tag_count"), "tags_cnt"),
          {"tags", Kind::request_tags, Type::text, classic_width(field("request_tag"))},
          {"timestamp", Kind::timestamp}};
}

RawColumns classic_timer_columns() {
  return {{"id", Kind::timer_id},
          {"request_id", Kind::request_id},
          classic(field("timer_hits")),
          classic(field("timer_value"))};
}

RawColumns classic_timertag_columns() {
  return {{"timer_id", Kind::timer_id},
          {"tag_id", Kind::tag_id},
          {"value", Kind::tag_value, Type::text, classic_width(field("timer_tag"))}};
}

RawColumns slow_requests_columns() {
  RawColumns columns = released_columns(Level::request);
  columns.push_back({"timers", Kind::timer_breakdown, Type::text});
  return with_later_fields(std::move(columns), Level::request);
}

RawColumns sample_columns(Level level) {
  RawColumns columns = released_columns(level);
  columns.push_back({"weight", Kind::weight, Type::real});
  return with_later_fields(std::move(columns), level);
}

RawColumns flat_columns(Level level) { return with_later_fields(released_columns(level), level); }

void describe_raw_table(const RawColumns& columns, TableProvider& provider) {
  for (const RawColumn& raw : columns) {
    const bool is_id = raw.kind == Kind::request_id || raw.kind == Kind::timer_id;
    const std::string name(raw.name);
    provider.columns.push_back({.name = name,
                                .type = raw.type,
                                .length = raw.kind == Kind::request_tags ? kWide : raw.width,
                                .nullable = !is_id && raw.kind != Kind::tag_id,
                                .seekable = is_id,
                                .decimals = static_cast<std::uint8_t>(raw.kind == Kind::time ? 6 : 0),
                                .invisible = raw.invisible});
    if (is_id) provider.keys.push_back({name == "id" ? "PRIMARY" : name, name == "id", {name}});
  }
}

}  // namespace pinbad::catalog
