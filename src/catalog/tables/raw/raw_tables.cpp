#include <array>
#include <map>
#include <utility>

#include "catalog/tables/provider.h"
#include "catalog/tables/raw/raw_scan.h"
#include "catalog/tables/raw/raw_values.h"
#include "catalog/tables/shortfall.h"

namespace pinbad::catalog {
namespace {

using sql::Value;
using Kind = RawColumn::Kind;

using TagIds = std::map<std::string, std::int64_t, std::less<>>;

class RawCursor final : public sql::Cursor {
 public:
  RawCursor(const StatementRead& read, RawLevel level, std::span<const RawColumn> columns, const TagIds& tag_ids,
            const Shortfall& shortfall)
      : scan_(*read.reading.raw, level, read.sources.query_memory),
        shortfall_(shortfall),
        has_whole_window_(!read.reading.raw_gap || !read.reading.raw_gap->is_in_window),
        level_(level),
        columns_(columns),
        tag_ids_(tag_ids),
        storage_(columns.size()) {}

  void start(std::span<const sql::Constraint> constraints) override {
    RawBounds bounds;
    for (const sql::Constraint& constraint : constraints) {
      const Kind kind = columns_[constraint.column].kind;
      if (kind == Kind::request_id) bounds.request_id.narrow(constraint);
      if (kind == Kind::timer_id) bounds.timer_id.narrow(constraint);
      if (kind == Kind::time) bounds.time.narrow(constraint);
      if (kind == Kind::timestamp) bounds.time.narrow(constraint, std::micro::den);
    }
    // A scan that names no time asks for the window, and one that names ids asks for no time at all.
    const bool asks_for_time = !bounds.time.is_open() || !has_whole_window_;
    if (asks_for_time && bounds.request_id.is_open() && bounds.timer_id.is_open()) shortfall_.check(bounds.time);
    scan_.start(bounds);
  }

  bool next() override { return scan_.next(); }

  Value get(std::size_t index) override {
    const RawColumn& column = columns_[index];
    if (column.kind == Kind::timer_id) return number_value(1, scan_.timer_id());
    if (column.kind == Kind::tag_id) return Value::of_integer(tag_id(scan_.tag().name));
    if (column.kind == Kind::tag_value)
      return Value::of_text(cut_utf8(scan_.heap().text(scan_.tag().value), column.width));
    return raw_value(column, scan_, storage_[index]);
  }

  Value tag(std::string_view name) override { return tag_value(name, scan_); }

  [[nodiscard]] bool gives_runs(std::size_t index) const override {
    return level_ == RawLevel::request && columns_[index].kind != Kind::request_tags;  // That one needs storage.
  }

  std::size_t next_run(std::size_t rows_max) override { return run_size_ = scan_.next_requests(rows_max); }

  void get_run(std::size_t index, Value* first, std::size_t stride) override {
    const RawColumn column = columns_[index];  // A copy, which the compiler knows that the loop cannot change.
    const auto fill = [&](auto value_at) {
      RawRequest at = scan_.first_of_last(run_size_);
      for (const std::uint32_t end = at.row + run_size_; at.row < end; ++at.row, first += stride) *first = value_at(at);
    };
    if (column.kind != Kind::number) {
      fill([&](const RawRequest& at) { return raw_value(column, at, storage_[index]); });
      // Pages are so many that most are new to their block, and so to the cache.
      if (column.field == pool::field("script_name")) scan_.prefetch_texts(column.field->text, run_size_);
      return;
    }
    pool::with_inline_number<pool::Level::request>(*column.field, [&](auto number) {
      const bool is_time = column.field == pool::field("request_time");
      fill([&](const RawRequest& at) {
        if (is_time && !pool::has_time(at.request().numbers)) return Value();
        return number_value(column.divisor, number(at.request(), nullptr));
      });
    });
  }

 private:
  struct KnownName {
    std::uint64_t serial = 0;
    pool::Ref name = 0;
    std::int64_t id = 0;
  };

  std::int64_t tag_id(pool::Ref name) {
    KnownName& known = known_names_[name % known_names_.size()];
    if (known.serial == scan_.serial() && known.name == name) return known.id;
    auto found = tag_ids_.find(cut_utf8(scan_.heap().text(name), report::kSeenTagBytesMax));
    if (found == tag_ids_.end()) found = tag_ids_.find(report::kOtherKey);
    known = {scan_.serial(), name, found == tag_ids_.end() ? -1 : found->second};
    return known.id;
  }

  RawScan scan_;
  const Shortfall& shortfall_;
  const bool has_whole_window_;
  const RawLevel level_;
  const std::span<const RawColumn> columns_;
  const TagIds& tag_ids_;
  std::vector<std::string> storage_;
  std::uint32_t run_size_ = 0;
  std::array<KnownName, 61> known_names_{};
};

class RawRows final : public sql::Rows {
 public:
  RawRows(const sql::TableRead& table, StatementReadRef read, RawLevel level, std::span<const RawColumn> columns)
      : read_(std::move(read)), level_(level), columns_(columns) {
    if (const std::optional<report::RawGap>& gap = read_->reading.raw_gap) {
      shortfall_ = {table, *read_, gap->until,
                    fmt::format("because {}; {} goes further back",
                                gap->is_in_window ? "the pool of raw requests is full" : "of pinba_stats_history",
                                level == RawLevel::request ? "request_samples" : "timer_samples")};
    }
    if (level != RawLevel::timer_tag) return;
    read_->statement.charge(read_->reading.tags->size() * sizeof(report::SeenTag));
    for (const report::SeenTag& tag : *read_->reading.tags) {
      if (tag.of_timer) tag_ids_.emplace(tag.name, tag.id);
    }
  }

  [[nodiscard]] std::uint64_t estimated_count() const override {
    constexpr std::uint64_t kUsualTagsPerTimer = 3;
    if (level_ == RawLevel::request) return read_->reading.raw->request_count;
    return read_->reading.raw->timer_count * (level_ == RawLevel::timer ? 1 : kUsualTagsPerTimer);
  }

  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override {
    return std::make_unique<RawCursor>(*read_, level_, columns_, tag_ids_, shortfall_);
  }

 private:
  const StatementReadRef read_;
  const RawLevel level_;
  const std::span<const RawColumn> columns_;
  TagIds tag_ids_;
  Shortfall shortfall_;
};

class RawProvider final : public TableProvider {
 public:
  RawProvider(RawLevel level, RawColumns raw_columns) : level_(level), raw_columns_(std::move(raw_columns)) {
    describe_raw_table(raw_columns_, *this);
    needs = {.raw = true, .tags = level == RawLevel::timer_tag};
    has_tags = level != RawLevel::timer_tag;
    is_deletable = level == RawLevel::request;
  }

  std::unique_ptr<sql::Rows> rows(const sql::TableRead& table, const StatementReadRef& read) const override {
    return std::make_unique<RawRows>(table, read, level_, raw_columns_);
  }

 private:
  const RawLevel level_;
  const RawColumns raw_columns_;
};

ProviderRef raw_provider(RawLevel level, RawColumns columns) {
  return std::make_shared<RawProvider>(level, std::move(columns));
}

}  // namespace

ProviderRef classic_request_provider() { return raw_provider(RawLevel::request, classic_request_columns()); }
ProviderRef classic_timer_provider() { return raw_provider(RawLevel::timer, classic_timer_columns()); }
ProviderRef classic_timertag_provider() { return raw_provider(RawLevel::timer_tag, classic_timertag_columns()); }
ProviderRef requests_provider() { return raw_provider(RawLevel::request, flat_columns(pool::Level::request)); }
ProviderRef timers_provider() { return raw_provider(RawLevel::timer, flat_columns(pool::Level::timer)); }

}  // namespace pinbad::catalog
