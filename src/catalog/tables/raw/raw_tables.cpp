#include <array>
#include <map>
#include <utility>

#include "catalog/tables/content.h"
#include "catalog/tables/raw/raw_cells.h"
#include "catalog/tables/raw/raw_scan.h"

namespace pinbad::catalog {
namespace {

using sql::Value;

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
      case Cell::timer_id:       return integer_cell(scan_.timer_id());
      case Cell::timer_value:    return seconds_cell(scan_.timer().numbers.value);
      case Cell::timer_hits:     return integer_cell(scan_.timer().numbers.hits);
      case Cell::timer_ru_utime: return seconds_cell(scan_.timer().numbers.ru_utime);
      case Cell::timer_ru_stime: return seconds_cell(scan_.timer().numbers.ru_stime);
      case Cell::tag_id:         return integer_cell(tag_id(scan_.tag().name));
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
      if (tag.of_timer && level == RawLevel::timer_tag) tag_ids_.emplace(tag.name, tag.id);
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
  Content content = describe_raw_table(columns);
  content.has_tags = level != RawLevel::timer_tag;
  content.is_pool = level == RawLevel::request;
  content.plan = [=](ReadPlan& plan, const sql::TableRead&) -> RowsMaker {
    plan.request.raw = true;
    plan.request.tags |= level == RawLevel::timer_tag;
    return [=](const report::Reading& reading) { return std::make_unique<RawRows>(reading, level, columns); };
  };
  return content;
}

}  // namespace

Content classic_request_content() { return raw_content(RawLevel::request, classic_request_columns()); }
Content classic_timer_content() { return raw_content(RawLevel::timer, classic_timer_columns()); }
Content classic_timertag_content() { return raw_content(RawLevel::timer_tag, classic_timertag_columns()); }
Content requests_content() { return raw_content(RawLevel::request, requests_columns()); }
Content timers_content() { return raw_content(RawLevel::timer, timers_columns()); }

}  // namespace pinbad::catalog
