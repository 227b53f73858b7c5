#include "catalog/tables/report/report_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "catalog/tables/report/history_position.h"
#include "pinbad/base/number.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using sql::Value;

// Walks the rows of a sliding window. A report without keys has one row even when it has no events.
class WindowPosition {
 public:
  explicit WindowPosition(const ReportRead& read)
      : snapshot_(read.snapshot),
        rows_(read.rows),
        merger_(snapshot_),
        row_count_(count(read)),
        // Whole seconds, so that a count divided by info.time_interval is the rate beside it.
        seconds_(std::max(std::round(to_seconds(snapshot_.stats.covered)), 1.0)) {}

  static std::size_t count(const ReportRead& read) { return read.layout.spec.keys.empty() ? 1 : read.rows.size(); }

  static bool promise_lasting_histograms(const ReportRead& /*read*/) { return false; }

  void start(const RowsWanted& wanted) {
    wanted_ = &wanted;
    next_ = 0;
  }

  bool next() {
    while (next_++ < row_count_) {
      if (wanted_->has_keys([this](std::size_t index) { return key(index); })) return true;
    }
    return false;
  }

  [[nodiscard]] bool has_events() const { return has_events_; }
  [[nodiscard]] report::RowId row() const { return rows_[next_ - 1]; }
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] double total(std::size_t index) const { return has_events() ? snapshot_.total(row(), index) : 0; }
  [[nodiscard]] report::Amount exact_total(std::size_t index) const { return snapshot_.exact_total(row(), index); }
  report::Amount merged(std::size_t index) { return merger_.amount(row(), index); }
  [[nodiscard]] std::optional<std::string_view> key(std::size_t index) const { return snapshot_.key(row(), index); }
  std::span<const Bin> bins(std::size_t index) {
    return has_events() ? merger_.bins(row(), index) : std::span<const Bin>();
  }
  HistogramView histogram(std::size_t index) {
    std::string& bytes = encoded_[index];
    bytes.clear();
    encode_histogram(bins(index), bytes);
    return HistogramView(bytes);
  }
  [[nodiscard]] static bool lacks(const ReportColumn& /*column*/) { return false; }

 private:
  const report::Snapshot& snapshot_;
  const std::span<const report::RowId> rows_;
  report::RowMerger merger_;
  const std::size_t row_count_;
  const bool has_events_ = !rows_.empty();
  const double seconds_;
  std::vector<std::string> encoded_{snapshot_.spec().histograms.size()};
  const RowsWanted* wanted_ = nullptr;
  std::size_t next_ = 0;
};

Value number(const ReportColumn& column, double stored) {
  if (column.column.type == sql::Type::real) return Value::of_real(stored / column.divisor);
  return Value::of_integer(static_cast<std::int64_t>(std::min(stored, 9e18)));
}

Value exact_number(const ReportColumn& column, report::Amount stored) {
  if (column.column.type == sql::Type::real) return number(column, report::to_double(stored));
  return Value::of_integer(static_cast<std::int64_t>(std::min<report::Amount>(stored, INT64_MAX)));
}

// SQL's AVG of integers has four decimals.
double as_mean_of_integers(double mean) { return std::round(mean * 1e4) / 1e4; }

template <typename Position>
class ReportCursor final : public sql::Cursor {
 public:
  explicit ReportCursor(const ReportRead& read) : read_(read), layout_(read.layout), position_(read) {}

  void start(std::span<const sql::Constraint> constraints) override {
    wanted_ = {.allows_sums = wanted_.allows_sums};
    for (const sql::Constraint& constraint : constraints) {
      const ReportColumn& column = layout_.columns[constraint.column];
      if (column.kind == Kind::step_time) wanted_.time.narrow(constraint);
      if (column.kind == Kind::key && constraint.comparison == sql::Comparison::equal &&
          constraint.value.type() == sql::Type::text) {
        wanted_.keys.emplace_back(column.index, constraint.value.text());
      }
    }
    read_.shortfall.check(wanted_.time);
    position_.start(wanted_);
    bar_.reset();
  }

  void allow_sums(sql::ColumnSet distinct, sql::ColumnSet summed) override {
    for (std::size_t i = 0; i < std::min(layout_.columns.size(), sql::kOtherColumns); ++i) {
      const Kind kind = layout_.columns[i].kind;
      if (kind == Kind::key) distinct &= ~(sql::ColumnSet{1} << i);
      if (kind == Kind::total || kind == Kind::histogram) summed &= ~(sql::ColumnSet{1} << i);
    }
    wanted_.allows_sums = distinct == 0 && summed == 0;
  }

  void narrow(const sql::Constraint& constraint) override {
    const ReportColumn& column = layout_.columns[constraint.column];
    if (!column.follows_total() || !position_.has_events()) return;
    bar_ = {&column, constraint.comparison == sql::Comparison::greater_or_equal ? 1.0 : -1.0,
            real_of(constraint.value)};
  }

  bool next() override {
    while (position_.next()) {
      if (passes_bar()) return true;
    }
    return false;
  }

  Value get(std::size_t index) override {
    const ReportColumn& column = layout_.columns[index];
    if constexpr (kIsTimeline) {
      if (column.kind == Kind::step_time) return time();
    }
    return column.kind == Kind::key ? key(column) : measured(column);
  }

  // A run's values are worked out for all of its rows, wanted or not. So only those that cost little come in runs,
  // which a window's totals may not: they can be sums over the rows of a family.
  [[nodiscard]] bool gives_runs(std::size_t index) const override {
    const ReportColumn& column = layout_.columns[index];
    return kIsTimeline && (column.kind == Kind::step_time || column.kind == Kind::key || column.follows_total());
  }

  std::size_t next_run(std::size_t rows_max) override {
    run_.clear();
    if constexpr (kIsTimeline) {
      while (run_.empty() && position_.next()) {
        run_.resize(position_.extend_run(rows_max));
        std::iota(run_.begin(), run_.end(), 0);
        last_of_run_ = run_.back();
        const auto misses_bar = [this](std::size_t place) {
          position_.select(place);
          return !passes_bar();
        };
        if (bar_) std::erase_if(run_, misses_bar);
        position_.select(last_of_run_);
      }
    }
    return run_.size();
  }

  [[gnu::flatten]] void get_run(std::size_t index, Value* first, std::size_t stride) override {
    if constexpr (kIsTimeline) {
      const ReportColumn& column = layout_.columns[index];
      const auto fill = [&](auto value) {
        for (const std::size_t place : run_) {
          position_.select(place);
          *std::exchange(first, first + stride) = value();
        }
        position_.select(last_of_run_);
      };
      if (column.kind == Kind::step_time) return fill([this] { return time(); });
      if (column.kind == Kind::key) return fill([&] { return key(column); });
      fill([&] { return position_.lacks(column) ? uncounted(column) : of_total(column); });
    }
  }

 private:
  static constexpr bool kIsTimeline = !std::is_same_v<Position, WindowPosition>;

  // Rows are wanted only if `column` is at least `value`, or with a negative `sign` at most.
  struct Bar {
    const ReportColumn* column;
    double sign;
    double value;
  };

  static double real_of(const Value& number) {
    return number.type() == sql::Type::real ? number.real() : static_cast<double>(number.integer());
  }

  bool passes_bar() {
    if (!bar_ || position_.lacks(*bar_->column)) return true;
    const Value value = of_total(*bar_->column);
    return value.is_null() || bar_->sign * (real_of(value) - bar_->value) >= 0;
  }

  // Out of line, so that a panel's times and keys pay for none of it.
  [[gnu::noinline]] Value measured(const ReportColumn& column) {
    if (position_.lacks(column)) return uncounted(column);
    return column.follows_total() && position_.has_events() ? of_total(column) : work_out(column);
  }

  // A total, a rate or a share.
  [[gnu::always_inline]] Value of_total(const ReportColumn& column) {
    const double sum = position_.total(column.index);
    if (column.kind == Kind::total) {
      return sum < 0x1p53 ? number(column, sum) : exact_number(column, position_.exact_total(column.index));
    }
    if (column.kind == Kind::per_second) return Value::of_real(sum / (column.divisor * position_.seconds()));
    const double total = read_.snapshot.totals[column.index];
    return total == 0 ? Value() : Value::of_real(100 * sum / total);
  }

  [[gnu::noinline]] Value uncounted(const ReportColumn& column) {
    if (!std::exchange(has_warned_, true)) {
      read_.statement_read->statement.warn(
          sql::ErrorCode::general,
          fmt::format("Column '{}' is NULL in the steps from before it was counted", column.column.name));
    }
    return {};
  }

  double events_with_value(const ReportColumn& column) {
    const double count = position_.total(report::ReportSpec::kCount);
    return column.unknown_index == report::ReportSpec::kCount ? count : count - position_.total(column.unknown_index);
  }

  // Of the events on which the condition is not NULL.
  Value of_condition(const ReportColumn& column) {
    const double passed = position_.total(column.index);
    const double known = position_.total(report::ReportSpec::kCount) - position_.total(column.unknown_index);
    if (known == 0) return {};
    if (column.kind == Kind::passed_count) return number(column, passed);
    return Value::of_real(column.kind == Kind::passed_mean ? as_mean_of_integers(passed / known) : passed / known);
  }

  // Out of line, so that the totals, which are most values, pay for none of it.
  [[gnu::noinline]] Value work_out(const ReportColumn& column) {
    // As in SQL, where an aggregate of no rows is NULL, and their count is 0.
    const bool is_count = column.kind == Kind::total && column.index == report::ReportSpec::kCount;
    if (!position_.has_events() && layout_.family == ReportLayout::Family::view && !is_count) return {};
    switch (column.kind) {
      case Kind::index_value:
        if constexpr (!kIsTimeline) read_.format_index_value(position_.row(), text_);
        return Value::of_text(text_);
      case Kind::total:
      case Kind::per_second:
      case Kind::percent:
        return of_total(column);
      case Kind::merged:
        return events_with_value(column) == 0 ? Value() : exact_number(column, position_.merged(column.index));
      case Kind::sample_count: {
        std::uint64_t count = 0;
        for (const Bin& bin : position_.bins(column.index)) count += bin.count;
        return Value::of_integer(static_cast<std::int64_t>(count));
      }
      case Kind::mean: {
        if (events_with_value(column) == 0) return {};
        const double mean = position_.total(column.index) / events_with_value(column);
        return Value::of_real(column.divisor == 1 ? as_mean_of_integers(mean) : mean / column.divisor);
      }
      case Kind::passed_count:
      case Kind::passed_mean:
      case Kind::passed_share:
        return of_condition(column);
      case Kind::histogram:
        return Value::of_histogram(position_.histogram(column.index));
      case Kind::percentile:  // To a whole microsecond or byte, as its samples were.
        if (position_.has_events() && position_.bins(column.index).empty()) return {};
        return number(column, std::round(percentile(position_.bins(column.index), column.percent).value_or(0)));
      case Kind::pinba2_percentile:
        return number(column, pinba2_percentile(position_.bins(column.index), scale(column), column.percent));
      case Kind::pinba2_histogram:
        text_.clear();  // It keeps its address, at which an earlier get() of this cell may point.
        text_ += pinba2_histogram_text(position_.bins(column.index), scale(column), layout_.spec.keys.empty());
        return Value::of_text(text_);
      case Kind::interval:
      case Kind::step_seconds:
        return number(column, position_.seconds());
      case Kind::key:
      case Kind::step_time:
        break;
    }
    return {};
  }

  [[nodiscard]] const report::Scale& scale(const ReportColumn& column) const {
    return layout_.spec.histograms[column.index].scale;
  }

  [[nodiscard]] Value time() const { return Value::of_integer(position_.time().time_since_epoch().count()); }

  [[nodiscard]] Value key(const ReportColumn& column) {
    const std::optional<std::string_view> text = position_.key(column.index);
    if (!text) return {};
    if (column.column.type == sql::Type::text) return Value::of_text(*text);
    const auto integer = parse_number<std::int64_t>(*text);  // Nothing in the other row.
    return integer ? Value::of_integer(*integer) : Value();
  }

  const ReportRead& read_;
  const ReportLayout& layout_;
  RowsWanted wanted_;  // The position refers to it until its next start.
  Position position_;
  std::optional<Bar> bar_;
  std::vector<std::size_t> run_;  // The places in the position's run of the rows that pass the bar.
  std::size_t last_of_run_ = 0;
  bool has_warned_ = false;
  std::string text_;  // No layout has two columns that need it.
};

template <typename Position>
class ReportRows final : public sql::Rows {
 public:
  explicit ReportRows(ReportRead read) : read_(std::move(read)) {}
  [[nodiscard]] std::uint64_t estimated_count() const override { return Position::count(read_); }
  [[nodiscard]] bool has_lasting_histograms(std::size_t column) const override {
    return read_.layout.columns[column].kind == Kind::histogram && Position::promise_lasting_histograms(read_);
  }
  [[nodiscard]] std::size_t cursor_bytes() const override { return read_.cursor_bytes; }
  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override {
    return std::make_unique<ReportCursor<Position>>(read_);
  }

 private:
  const ReportRead read_;
};

}  // namespace

void ReportRead::format_index_value(report::RowId row, std::string& out) const {
  out.clear();
  for (const auto& [key, after] : layout.index_parts) out.append(snapshot.key(row, key).value_or("")).append(after);
}

std::unique_ptr<sql::Rows> report_rows(ReportRead read) {
  if (read.history) return std::make_unique<ReportRows<HistoryPosition>>(std::move(read));
  if (read.layout.spec.retention.is_timeline()) return std::make_unique<ReportRows<StepPosition>>(std::move(read));
  return std::make_unique<ReportRows<WindowPosition>>(std::move(read));
}

}  // namespace pinbad::catalog
