#include <algorithm>
#include <vector>

#include "catalog/tables/content.h"
#include "catalog/tables/raw/raw_cells.h"

namespace pinbad::catalog {
namespace {

using sql::Value;

using SlowRequests = std::vector<std::shared_ptr<const report::SlowRequest>>;

class SlowCursor final : public sql::Cursor {
 public:
  explicit SlowCursor(const SlowRequests& requests) : requests_(requests) {}

  void start(std::span<const sql::Constraint> /*constraints*/) override { next_ = 0; }
  bool next() override { return next_++ < requests_.size(); }
  Value get(std::size_t index) override {
    const RawColumn& column = slow_requests_columns()[index];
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
  std::vector<std::string> storage_{slow_requests_columns().size()};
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

Content slow_requests_content() {
  Content content = describe_raw_table(slow_requests_columns());
  content.columns.front().seekable = false;
  content.has_tags = true;
  content.plan = [](ReadPlan& plan, const sql::TableRead&) -> RowsMaker {
    plan.request.slow_requests = true;
    return [&plan](const report::Reading& reading) {
      plan.statement.charge(reading.slow_requests.size() * sizeof(SlowRequests::value_type));
      return std::make_unique<SlowRows>(reading.slow_requests);
    };
  };
  return content;
}

}  // namespace pinbad::catalog
