#include "catalog/tables/report/report_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "catalog/compile/comment.h"
#include "catalog/tables/bounds.h"
#include "catalog/tables/report/pinba2_histogram.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using sql::Value;

// Walks the rows of a sliding window. A report without keys has one row even when it has no events.
class WindowPosition {
 public:
  explicit WindowPosition(const ReportView& view)
      : snapshot_(*view.snapshot),
        histograms_(snapshot_),
        row_count_(count(view)),
        // Whole seconds, so that a count divided by info.time_interval is the rate beside it.
        seconds_(std::max(std::round(to_seconds(snapshot_.covered())), 1.0)) {}

  static std::size_t count(const ReportView& view) {
    return view.layout->spec.keys.empty() ? 1 : view.snapshot->row_count();
  }

  void start(const Bounds& /*time*/) { next_ = 0; }
  bool next() { return next_++ < row_count_; }

  [[nodiscard]] bool has_events() const { return has_events_; }
  [[nodiscard]] std::size_t row() const { return next_ - 1; }
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] double sum(std::size_t index) const { return has_events() ? snapshot_.sum(row(), index) : 0; }
  std::span<const Bin> bins(std::size_t index) {
    return has_events() ? histograms_.bins(row(), index) : std::span<const Bin>();
  }

 private:
  const report::Snapshot& snapshot_;
  report::HistogramReader histograms_;
  const std::size_t row_count_;
  const bool has_events_ = snapshot_.row_count() > 0;
  const double seconds_;
  std::size_t next_ = 0;
};

// Walks the cells of a timeline's steps, oldest first.
class StepPosition {
 public:
  explicit StepPosition(const ReportView& view) : snapshot_(*view.snapshot), sums_(view.layout->spec.sums.size()) {}

  static std::size_t count(const ReportView& view) {
    std::size_t cells = 0;
    for (const report::Step& step : view.snapshot->steps()) cells += step.chunk->size();
    return cells;
  }

  void start(const Bounds& time) {
    const auto steps = snapshot_.steps();
    const auto label = [](const report::Step& step) { return step.time.time_since_epoch().count(); };
    const auto first = std::ranges::lower_bound(steps, time.low, {}, label);
    steps_ = {first, std::ranges::upper_bound(first, steps.end(), time.high, {}, label)};
    next_ = 0;
  }

  bool next() {
    sums_read_ = 0;
    binned_.reset();
    if (!steps_.empty() && next_ == step().chunk->size()) {
      steps_ = steps_.subspan(1);
      next_ = 0;
    }
    ++next_;
    return !steps_.empty();
  }

  [[nodiscard]] static bool has_events() { return true; }
  [[nodiscard]] const report::Step& step() const { return steps_.front(); }
  [[nodiscard]] std::size_t row() const { return snapshot_.row_of(step(), next_ - 1); }
  [[nodiscard]] double seconds() const { return to_seconds(step().covered); }
  [[nodiscard]] HistogramView histogram(std::size_t index) const { return step().chunk->histogram(next_ - 1, index); }

  double sum(std::size_t index) {
    if (index >= sums_read_) {
      sums_read_ = index == 0 ? 1 : sums_.size();
      step().chunk->read_sums(next_ - 1, std::span(sums_).first(sums_read_));
    }
    const auto low = static_cast<std::uint64_t>(sums_[index]);
    return low == sums_[index] ? static_cast<double>(low) : static_cast<double>(sums_[index]);  // The second is slow.
  }

  std::span<const Bin> bins(std::size_t index) {
    if (std::exchange(binned_, index) != index) {
      bins_.clear();
      histogram(index).for_each([this](Bin bin) { bins_.push_back(bin); });
    }
    return bins_;
  }

 private:
  const report::Snapshot& snapshot_;
  std::span<const report::Step> steps_;
  std::size_t next_ = 0;
  std::vector<report::Sum> sums_;
  std::size_t sums_read_ = 0;
  std::vector<Bin> bins_;
  std::optional<std::size_t> binned_;
};

Value number(const ReportColumn& column, double stored) {
  if (column.column.type == sql::Type::real) return Value::of_real(stored / column.unit);
  return Value::of_integer(static_cast<std::int64_t>(std::min(stored, 9e18)));
}

template <typename Position>
class ReportCursor final : public sql::Cursor {
 public:
  explicit ReportCursor(const ReportView& view) : view_(view), layout_(*view.layout), position_(view) {}

  void start(std::span<const sql::Constraint> constraints) override {
    Bounds time;
    for (const sql::Constraint& constraint : constraints) {
      if (layout_.columns[constraint.column].kind == Kind::step_time) time.narrow(constraint);
    }
    position_.start(time);
  }

  bool next() override { return position_.next(); }

  Value get(std::size_t index) override {
    const ReportColumn& column = layout_.columns[index];
    return column.follows_sum() && position_.has_events() ? of_sum(column) : work_out(column);
  }

 private:
  // A total, a rate or a share.
  [[gnu::always_inline]] Value of_sum(const ReportColumn& column) {
    const double sum = position_.sum(column.index);
    if (column.kind == Kind::sum) return number(column, sum);
    if (column.kind == Kind::per_second) return Value::of_real(sum / (column.unit * position_.seconds()));
    const double total = view_.snapshot->total(column.index);
    return total == 0 ? Value() : Value::of_real(100 * sum / total);
  }

  // Out of line, so that the sums, which are most cells, pay for none of it.
  [[gnu::noinline]] Value work_out(const ReportColumn& column) {
    // As in SQL, where an aggregate of no rows is NULL, and their count is 0.
    const bool is_count = column.kind == Kind::sum && column.index == 0;
    if (!position_.has_events() && layout_.family == ReportLayout::Family::view && !is_count) return {};
    switch (column.kind) {
      case Kind::key:
        return key(column);
      case Kind::index_value:
        view_.format_index_value(position_.row(), text_);
        return Value::of_text(text_);
      case Kind::sum:
      case Kind::per_second:
      case Kind::percent:
        return of_sum(column);
      case Kind::mean: {
        const double mean = position_.sum(column.index) / position_.sum(0);
        // SQL's AVG of integers has four decimals.
        return Value::of_real(column.unit == kWhole ? std::round(mean * 1e4) / 1e4 : mean / column.unit);
      }
      case Kind::percentile:  // To a whole microsecond or byte, as its samples were.
        return number(column, std::round(percentile(position_.bins(column.index), column.percent).value_or(0)));
      case Kind::pinba2_percentile:
        return number(column, pinba2_percentile(position_.bins(column.index), scale(column), column.percent));
      case Kind::pinba2_histogram:
        text_ = pinba2_histogram_text(position_.bins(column.index), scale(column), layout_.spec.keys.empty());
        return Value::of_text(text_);
      case Kind::interval:
      case Kind::step_seconds:
        return number(column, position_.seconds());
      case Kind::step_time:
      case Kind::histogram:
        if constexpr (std::is_same_v<Position, StepPosition>) {
          if (column.kind == Kind::histogram) return Value::of_histogram(position_.histogram(column.index));
          return Value::of_integer(position_.step().time.time_since_epoch().count());
        }
    }
    return {};
  }

  [[nodiscard]] const report::Scale& scale(const ReportColumn& column) const {
    return layout_.spec.histograms[column.index].scale;
  }

  [[nodiscard]] Value key(const ReportColumn& column) const {
    const std::optional<std::string_view> text = view_.snapshot->key(position_.row(), column.index);
    if (!text) return {};
    if (column.column.type == sql::Type::text) return Value::of_text(*text);
    const auto integer = parse_number<std::int64_t>(*text);  // Nothing in the other row.
    return integer ? Value::of_integer(*integer) : Value();
  }

  const ReportView& view_;
  const ReportLayout& layout_;
  Position position_;
  std::string text_;  // No layout has two columns that need it.
};

template <typename Position>
class ReportRows final : public sql::Rows {
 public:
  explicit ReportRows(ReportView view) : view_(std::move(view)) {}
  [[nodiscard]] std::uint64_t estimated_count() const override { return Position::count(view_); }
  [[nodiscard]] bool addresses_identify(std::size_t column) const override {
    return view_.layout->columns[column].kind == Kind::key;
  }
  [[nodiscard]] std::size_t cursor_bytes() const override { return view_.cursor_bytes; }
  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override {
    return std::make_unique<ReportCursor<Position>>(view_);
  }

 private:
  const ReportView view_;
};

}  // namespace

void ReportView::format_index_value(std::size_t row, std::string& out) const {
  out.clear();
  for (const auto& [key, after] : layout->index_parts) out.append(snapshot->key(row, key).value_or("")).append(after);
}

std::unique_ptr<sql::Rows> report_rows(ReportView view) {
  if (view.layout->spec.retention.kind == report::Retention::Kind::timeline) {
    return std::make_unique<ReportRows<StepPosition>>(std::move(view));
  }
  return std::make_unique<ReportRows<WindowPosition>>(std::move(view));
}

}  // namespace pinbad::catalog
