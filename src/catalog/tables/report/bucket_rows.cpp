#include <algorithm>
#include <map>
#include <numeric>

#include "catalog/tables/report/report_rows.h"

namespace pinbad::catalog {
namespace {

using sql::Value;

enum BucketColumn : std::uint8_t { kIndexValue, kSegment, kTimeValue, kCount, kPercent };

class BucketCursor final : public sql::Cursor {
 public:
  explicit BucketCursor(const ReportRead& read)
      : read_(read), scale_(read.layout.spec.histograms.front().scale), merger_(read.snapshot) {}

  void start(std::span<const sql::Constraint> constraints) override {
    groups_.clear();
    if (read_.layout.spec.keys.empty()) {
      groups_[""] = read_.rows;
    } else if (const auto named = std::ranges::find_if(constraints, names_a_row); named != constraints.end()) {
      std::string index_value;
      for (const report::RowId row : read_.rows) {
        read_.format_index_value(row, index_value);
        if (sql::texts_equal(index_value, named->value.text())) groups_[index_value].push_back(row);
      }
    }
    next_group_ = groups_.begin();
    bucket_ = scale_.buckets;
  }

  bool next() override {
    if (++bucket_ < scale_.buckets) return true;
    if (next_group_ == groups_.end()) return false;
    index_value_ = next_group_->first;
    counts_.assign(scale_.buckets, 0);
    for (const report::RowId row : next_group_++->second) {
      for (const Bin& bin : merger_.bins(row, 0)) counts_[bin.bucket] += static_cast<std::int64_t>(bin.count);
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
  using Groups = std::map<std::string, std::vector<report::RowId>>;  // Report rows that share an index_value.

  static bool names_a_row(const sql::Constraint& constraint) {
    return constraint.column == kIndexValue && constraint.comparison == sql::Comparison::equal;
  }

  const ReportRead& read_;
  const report::Scale& scale_;
  report::RowMerger merger_;
  Groups groups_;
  Groups::const_iterator next_group_;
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
