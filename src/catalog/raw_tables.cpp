#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "catalog/classic_widths.h"
#include "catalog/content.h"
#include "catalog/flat_columns.h"
#include "catalog/raw_scan.h"
#include "pinbad/base/text.h"

namespace pinbad::catalog {
namespace {

using report::Attribute;
using sql::Type;
using sql::Value;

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

constexpr std::uint32_t kWide = pool::kTextBytesMax;

struct RawColumn {
  std::string_view name;
  Cell cell;
  Type type = Type::integer;  // A size is in bytes as an integer, and in KiB as a real.
  std::uint32_t width = 0;    // Text is cut to it.
  std::optional<Attribute> attribute;
};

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

constexpr auto kSlowRequests = std::to_array<RawColumn>({
    {"id", Cell::request_id},
    {"time", Cell::time, Type::datetime},
    {"hostname", Cell::hostname, Type::text, kWide, Attribute::hostname},
    {"server_name", Cell::server_name, Type::text, kWide, Attribute::server_name},
    {"script_name", Cell::script_name, Type::text, kWide, Attribute::script_name},
    {"schema", Cell::schema, Type::text, kWide, Attribute::schema},
    {"status", Cell::status, Type::integer, 0, Attribute::status},
    {"req_time", Cell::request_time, Type::real, 0, Attribute::request_time},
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

constexpr auto kTimers = std::to_array<RawColumn>({
    {"id", Cell::timer_id},
    {"request_id", Cell::request_id},
    {"time", Cell::time, Type::datetime},
    {"hostname", Cell::hostname, Type::text, kWide, Attribute::hostname},
    {"server_name", Cell::server_name, Type::text, kWide, Attribute::server_name},
    {"script_name", Cell::script_name, Type::text, kWide, Attribute::script_name},
    {"schema", Cell::schema, Type::text, kWide, Attribute::schema},
    {"status", Cell::status, Type::integer, 0, Attribute::status},
    {"req_time", Cell::request_time, Type::real, 0, Attribute::request_time},
    {"value", Cell::timer_value, Type::real, 0, Attribute::timer_value},
    {"hit_count", Cell::timer_hits, Type::integer, 0, Attribute::timer_hits},
    {"ru_utime", Cell::timer_ru_utime, Type::real, 0, Attribute::timer_ru_utime},
    {"ru_stime", Cell::timer_ru_stime, Type::real, 0, Attribute::timer_ru_stime},
    {"tags", Cell::timer_tag_set, Type::text, kWide, Attribute::timer_tag_set},
    {"request_tags", Cell::request_tags, Type::text, kWide},
});

bool is_plain(Cell cell) { return cell < Cell::request_tags; }
bool is_id(Cell cell) { return cell == Cell::request_id || cell == Cell::timer_id; }

Content describe(std::span<const RawColumn> columns) {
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

Value integer(auto number) { return Value::of_integer(static_cast<std::int64_t>(number)); }
Value seconds(float time) { return Value::of_real(static_cast<double>(pool::to_micros(time)) / kSeconds); }

// "0.25 s in 3 hits: group=mysql,op=select; ...", slowest first.
void format_breakdown(pool::Heap heap, const pool::RequestRecord& request, std::string& out) {
  constexpr std::size_t kTimersShown = 20;
  std::vector<pool::TimerRecord> timers(heap.timers(request).begin(), heap.timers(request).end());
  std::ranges::stable_sort(timers, std::greater(), [](const auto& timer) { return timer.numbers.value; });
  out.clear();
  std::string tags;
  for (const pool::TimerRecord& timer : std::span(timers).first(std::min(timers.size(), kTimersShown))) {
    pool::format_tag_set(heap, heap.tags(timer), tags);
    out += fmt::format("{}{} s in {} hit{}: {}", out.empty() ? "" : "; ", seconds(timer.numbers.value).real(),
                       timer.numbers.hits, timer.numbers.hits == 1 ? "" : "s", tags);
  }
  if (timers.size() > kTimersShown) out += fmt::format("; {} more", timers.size() - kTimersShown);
}

Value formatted_cell(const RawColumn& column, pool::Heap heap, const pool::RequestRecord& request,
                     std::string& storage) {
  if (column.cell == Cell::request_tags) {
    pool::format_tags(heap, heap.tags(request), column.width, storage);
  } else {
    format_breakdown(heap, request, storage);
  }
  return Value::of_text(storage);
}

// The cells of a request that need no storage. `at` gives its heap(), request(), request_id() and arrival().
[[gnu::always_inline]] inline Value plain_cell(Cell cell, const RawColumn& column, const auto& at) {
  const pool::RequestRecord& request = at.request();
  const auto text = [&](pool::Ref ref) { return Value::of_text(cut_utf8(at.heap().text(ref), column.width)); };
  const auto size = [&](std::uint32_t bytes) {
    return column.type == Type::real ? Value::of_real(bytes / kKibibytes) : integer(bytes);
  };
  // clang-format off
  switch (cell) {
    case Cell::request_id:       return integer(at.request_id());
    case Cell::time:             return integer(at.arrival().time_since_epoch().count());
    case Cell::timestamp:        return integer(at.arrival().time_since_epoch() / std::chrono::seconds(1));
    case Cell::hostname:         return text(request.hostname);
    case Cell::server_name:      return text(request.server_name);
    case Cell::script_name:      return text(request.script_name);
    case Cell::schema:           return text(request.schema);
    case Cell::schema_or_null:   return at.heap().text(request.schema).empty() ? Value() : text(request.schema);
    case Cell::status:           return integer(request.numbers.status);
    case Cell::request_count:    return integer(std::max(request.numbers.request_count, 1U));
    case Cell::request_time:     return seconds(request.numbers.time);
    case Cell::ru_utime:         return seconds(request.numbers.ru_utime);
    case Cell::ru_stime:         return seconds(request.numbers.ru_stime);
    case Cell::document_size:    return size(request.numbers.document_size);
    case Cell::memory_peak:      return size(request.numbers.memory_peak);
    case Cell::memory_footprint: return size(request.numbers.memory_footprint);
    case Cell::timer_count:      return integer(request.timer_count);
    default:                     return integer(request.tag_count);
  }
  // clang-format on
}

Value text_or_null(std::optional<std::string_view> text) { return text ? Value::of_text(*text) : Value(); }

using TagIds = std::map<std::string, std::int64_t, std::less<>>;

class RawCursor final : public sql::Cursor {
 public:
  RawCursor(const pool::Snapshot& snapshot, RawLevel level, std::span<const RawColumn> columns, const TagIds& tag_ids)
      : scan_(snapshot, level), level_(level), columns_(columns), tag_ids_(tag_ids), storage_(columns.size()) {}

  void start(std::span<const sql::Constraint> constraints) override {
    RawBounds bounds;
    for (const sql::Constraint& constraint : constraints) {
      const Cell cell = columns_[constraint.column].cell;
      if (cell == Cell::request_id) bounds.request_id.narrow(constraint);
      if (cell == Cell::timer_id) bounds.timer_id.narrow(constraint);
      if (cell == Cell::time) bounds.time.narrow(constraint);
      if (cell == Cell::timestamp) bounds.time.narrow(constraint, 1'000'000);
    }
    scan_.start(bounds);
  }

  bool next() override { return scan_.next(); }

  Value get(std::size_t index) override {
    const RawColumn& column = columns_[index];
    return is_plain(column.cell) ? plain_cell(column.cell, column, scan_) : other_cell(column, storage_[index]);
  }

  [[nodiscard]] bool gives_runs(std::size_t index) const override {
    return level_ == RawLevel::request && is_plain(columns_[index].cell);
  }

  std::size_t next_run(std::size_t rows_max) override { return run_size_ = scan_.next_requests(rows_max); }

  void get_run(std::size_t index, Value* first, std::size_t stride) override {
    // A loop for each kind of cell, so that none has the switch in it.
    static constexpr auto kFillers = []<std::size_t... kCells>(std::index_sequence<kCells...>) {
      return std::array{&RawCursor::fill_run<static_cast<Cell>(kCells)>...};
    }(std::make_index_sequence<std::to_underlying(Cell::request_tags)>());
    (this->*kFillers[std::to_underlying(columns_[index].cell)])(columns_[index], first, stride);
  }

  Value tag(std::string_view name) override {
    const pool::Heap heap = scan_.heap();
    const auto own = level_ == RawLevel::request ? std::nullopt : heap.find(heap.tags(scan_.timer()), name);
    return text_or_null(own ? own : heap.find(heap.tags(scan_.request()), name));
  }

 private:
  struct KnownName {
    std::uint64_t serial = 0;
    pool::Ref name = 0;
    std::int64_t id = 0;
  };

  template <Cell kCell>
  void fill_run(RawColumn column, Value* out, std::size_t stride) const {
    RawRequest at = scan_.first_of_last(run_size_);
    for (const std::uint32_t end = at.row + run_size_; at.row < end; ++at.row, out += stride)
      *out = plain_cell(kCell, column, at);
  }

  // Out of line, so that the plain cells, which a scan reads a million times, pay for none of it.
  [[gnu::noinline]] Value other_cell(const RawColumn& column, std::string& storage) {
    if (column.cell < Cell::timer_id) return formatted_cell(column, scan_.heap(), scan_.request(), storage);
    // clang-format off
    switch (column.cell) {
      case Cell::timer_id:       return integer(scan_.timer_id());
      case Cell::timer_value:    return seconds(scan_.timer().numbers.value);
      case Cell::timer_hits:     return integer(scan_.timer().numbers.hits);
      case Cell::timer_ru_utime: return seconds(scan_.timer().numbers.ru_utime);
      case Cell::timer_ru_stime: return seconds(scan_.timer().numbers.ru_stime);
      case Cell::tag_id:         return integer(tag_id(scan_.tag().name));
      case Cell::tag_value:      return Value::of_text(cut_utf8(scan_.heap().text(scan_.tag().value), column.width));
      default:                   pool::format_tag_set(scan_.heap(), scan_.heap().tags(scan_.timer()), storage); break;
    }
    // clang-format on
    return Value::of_text(storage);
  }

  std::int64_t tag_id(pool::Ref name) {
    KnownName& known = known_names_[name % known_names_.size()];
    if (known.serial == scan_.serial() && known.name == name) return known.id;
    auto found = tag_ids_.find(cut_utf8(scan_.heap().text(name), report::kSeenTagBytesMax));
    if (found == tag_ids_.end()) found = tag_ids_.find(report::kOtherKey);
    known = {scan_.serial(), name, found == tag_ids_.end() ? -1 : found->second};
    return known.id;
  }

  RawScan scan_;
  const RawLevel level_;
  const std::span<const RawColumn> columns_;
  const TagIds& tag_ids_;
  std::vector<std::string> storage_;
  std::uint32_t run_size_ = 0;
  std::array<KnownName, 61> known_names_{};
};

class RawRows final : public sql::Rows {
 public:
  RawRows(const report::Reading& reading, RawLevel level, std::span<const RawColumn> columns)
      : snapshot_(reading.raw), level_(level), columns_(columns) {
    for (const report::SeenTag& tag : reading.tags) {
      if (tag.of_timer) tag_ids_.emplace(tag.name, tag.id);
    }
  }

  [[nodiscard]] std::uint64_t estimated_count() const override {
    constexpr std::uint64_t kUsualTagsPerTimer = 3;
    if (level_ == RawLevel::request) return snapshot_->request_count();
    return snapshot_->timer_count() * (level_ == RawLevel::timer ? 1 : kUsualTagsPerTimer);
  }

  // A snapshot has each block once, and a block's texts never move.
  [[nodiscard]] bool addresses_identify(std::size_t column) const override {
    const Cell cell = columns_[column].cell;
    return (cell >= Cell::hostname && cell <= Cell::schema_or_null) || cell == Cell::tag_value;
  }

  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override {
    return std::make_unique<RawCursor>(*snapshot_, level_, columns_, tag_ids_);
  }

 private:
  const std::shared_ptr<const pool::Snapshot> snapshot_;
  const RawLevel level_;
  const std::span<const RawColumn> columns_;
  TagIds tag_ids_;
};

Content raw_content(RawLevel level, std::span<const RawColumn> columns) {
  Content content = describe(columns);
  content.has_tags = level != RawLevel::timer_tag;
  content.is_pool = level == RawLevel::request;
  content.plan = [=](ReadPlan& plan, const sql::TableRead&) -> RowsMaker {
    plan.request.raw = true;
    plan.request.tags |= level == RawLevel::timer_tag;
    return [=](const report::Reading& reading) { return std::make_unique<RawRows>(reading, level, columns); };
  };
  return content;
}

using SlowRequests = std::vector<std::shared_ptr<const report::SlowRequest>>;

class SlowCursor final : public sql::Cursor {
 public:
  explicit SlowCursor(const SlowRequests& requests) : requests_(requests) {}

  void start(std::span<const sql::Constraint> /*constraints*/) override { next_ = 0; }
  bool next() override { return next_++ < requests_.size(); }
  Value get(std::size_t index) override {
    const RawColumn& column = kSlowRequests[index];
    return is_plain(column.cell) ? plain_cell(column.cell, column, *this)
                                 : formatted_cell(column, heap(), request(), storage_[index]);
  }
  Value tag(std::string_view name) override { return text_or_null(heap().find(heap().tags(request()), name)); }

  [[nodiscard]] pool::Heap heap() const { return current().request.heap(); }
  [[nodiscard]] const pool::RequestRecord& request() const { return current().request.record(); }
  [[nodiscard]] std::uint64_t request_id() const { return current().id; }
  [[nodiscard]] WallTime arrival() const { return current().arrival.wall; }

 private:
  [[nodiscard]] const report::SlowRequest& current() const { return *requests_[next_ - 1]; }

  const SlowRequests& requests_;
  std::size_t next_ = 0;
  std::array<std::string, kSlowRequests.size()> storage_;
};

class SlowRows final : public sql::Rows {
 public:
  explicit SlowRows(SlowRequests requests) : requests_(std::move(requests)) {
    std::ranges::sort(requests_, std::greater(), [](const auto& slow) { return slow->request.record().numbers.time; });
  }

  [[nodiscard]] std::uint64_t estimated_count() const override { return requests_.size(); }
  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override { return std::make_unique<SlowCursor>(requests_); }

 private:
  SlowRequests requests_;
};

}  // namespace

Content classic_request_content() { return raw_content(RawLevel::request, kClassicRequest); }
Content classic_timer_content() { return raw_content(RawLevel::timer, kClassicTimer); }
Content classic_timertag_content() { return raw_content(RawLevel::timer_tag, kClassicTimerTag); }
Content requests_content() { return raw_content(RawLevel::request, kRequests); }
Content timers_content() { return raw_content(RawLevel::timer, kTimers); }

Content slow_requests_content() {
  Content content = describe(kSlowRequests);
  content.columns.front().seekable = false;
  content.has_tags = true;
  content.plan = [](ReadPlan& plan, const sql::TableRead&) -> RowsMaker {
    plan.request.slow_requests = true;
    return [](const report::Reading& reading) { return std::make_unique<SlowRows>(reading.slow_requests); };
  };
  return content;
}

std::optional<FlatColumn> find_flat_column(report::Source table, std::string_view name) {
  for (const RawColumn& column : table == report::Source::requests ? kRequests : kTimers) {
    if (equals_ignoring_case(column.name, name)) return FlatColumn{column.type, column.attribute};
  }
  return std::nullopt;
}

}  // namespace pinbad::catalog
