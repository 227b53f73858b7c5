#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "catalog/tables/report/report_rows.h"

namespace pinbad::catalog {
namespace {

using sql::Value;

enum BucketColumn : std::uint8_t { kIndexValue, kSegment, kTimeValue, kCount, kPercent };

// A row of the report. Those that share an index_value are shown as one.
struct NamedRow {
  std::pmr::string index_value;
  report::RowId row;
};

// Those whose index_value equals `only`, or else all. In the order of SQL, so that an equality is a search.
std::pmr::vector<NamedRow> named_rows(const ReportRead& read, std::optional<std::string_view> only) {
  sql::StatementContext& statement = read.statement_read->statement;
  std::pmr::vector<NamedRow> named(&statement.memory());
  if (!only) named.reserve(read.rows.size());
  std::string index_value;
  for (std::size_t i = 0; i < read.rows.size(); ++i) {
    if (i % 4096 == 0) statement.check_interrupt();
    read.format_index_value(read.rows[i], index_value);
    if (only && sql::compare_texts(index_value, *only) != 0) continue;
    named.push_back({std::pmr::string(index_value, &statement.memory()), read.rows[i]});
  }
  std::ranges::sort(named, [](const NamedRow& a, const NamedRow& b) {
    const int order = sql::compare_texts(a.index_value, b.index_value);
    return order != 0 ? order < 0 : a.index_value < b.index_value;
  });
  return named;
}

class BucketCursor final : public sql::Cursor {
 public:
  explicit BucketCursor(const ReportRead& read)
      : read_(read), scale_(read.layout.spec.histograms.front().scale), merger_(read.snapshot) {}

  void start(std::span<const sql::Constraint> constraints) override {
    std::optional<std::string_view> wanted;
    for (const auto& [column, comparison, value] : constraints) {
      if (column == kIndexValue && comparison == sql::Comparison::equal) wanted = value.text();
    }
    // Sorting all rows is not worth it for one lookup, only for a join that comes back for more.
    if (!has_all_rows_) {
      has_all_rows_ = !wanted || rows_.has_value();
      rows_.emplace(named_rows(read_, has_all_rows_ ? std::nullopt : wanted));
    }
    const auto is_before = [](std::string_view a, std::string_view b) { return sql::compare_texts(a, b) < 0; };
    left_ = *rows_;
    if (wanted) left_ = std::ranges::equal_range(left_, *wanted, is_before, &NamedRow::index_value);
    owes_buckets_ = read_.layout.spec.keys.empty();
    bucket_ = scale_.buckets;
  }

  bool next() override {
    if (++bucket_ < scale_.buckets) return true;
    if (!std::exchange(owes_buckets_, false) && left_.empty()) return false;
    index_value_ = left_.empty() ? "" : std::string_view(left_.front().index_value);
    counts_.assign(scale_.buckets, 0);
    for (; !left_.empty() && left_.front().index_value == index_value_; left_ = left_.subspan(1)) {
      for (const Bin& bin : merger_.bins(left_.front().row, 0))
        counts_[bin.bucket] += static_cast<std::int64_t>(bin.count);
    }
    total_ = static_cast<double>(std::accumulate(counts_.begin(), counts_.end(), std::int64_t{0}));
    bucket_ = 0;
    return true;
  }

  Value get(std::size_t column) override {
    switch (column) {
      case kIndexValue:
        return Value::of_text(index_value_);
      case kSegment:
        return Value::of_integer(bucket_);
      case kTimeValue:
        return Value::of_real(scale_.max * bucket_ / scale_.buckets / std::micro::den);
      case kCount:
        return Value::of_integer(counts_[bucket_]);
      default:
        return Value::of_real(total_ == 0 ? 0 : 100 * static_cast<double>(counts_[bucket_]) / total_);
    }
  }

 private:
  const ReportRead& read_;
  const report::Scale& scale_;
  report::RowMerger merger_;
  std::optional<std::pmr::vector<NamedRow>> rows_;
  bool has_all_rows_ = false;
  std::span<const NamedRow> left_;
  bool owes_buckets_ = false;  // A report without keys shows its buckets even if it has counted nothing.
  std::string_view index_value_;
  std::vector<std::int64_t> counts_;
  double total_ = 0;
  std::uint32_t bucket_ = 0;
};

class BucketRows final : public sql::Rows {
 public:
  explicit BucketRows(ReportRead read) : read_(std::move(read)) {}

  [[nodiscard]] std::uint64_t estimated_count() const override {
    return std::max<std::uint64_t>(read_.rows.size(), 1) * read_.layout.spec.histograms.front().scale.buckets;
  }
  [[nodiscard]] std::size_t cursor_bytes() const override { return read_.cursor_bytes; }
  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override { return std::make_unique<BucketCursor>(read_); }

 private:
  const ReportRead read_;
};

}  // namespace

std::vector<sql::Column> bucket_columns() {
  return {{.name = "index_value", .type = sql::Type::text, .length = 256, .nullable = false, .seekable = true},
          {"segment", sql::Type::integer},
          {"time_value", sql::Type::real},
          {"cnt", sql::Type::integer},
          {"percent", sql::Type::real}};
}

std::unique_ptr<sql::Rows> bucket_rows(ReportRead read) { return std::make_unique<BucketRows>(std::move(read)); }

}  // namespace pinbad::catalog
