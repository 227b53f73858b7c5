#include <algorithm>
#include <vector>

#include "catalog/tables/provider.h"
#include "catalog/tables/raw/raw_values.h"

namespace pinbad::catalog {
namespace {

using sql::Value;

using Requests = std::vector<const report::SlowRequest*>;

class SlowCursor final : public sql::Cursor {
 public:
  SlowCursor(const Requests& requests, const RawColumns& columns) : requests_(requests), columns_(columns) {}

  void start(std::span<const sql::Constraint> /*constraints*/) override { next_ = 0; }
  bool next() override { return next_++ < requests_.size(); }
  Value get(std::size_t index) override { return raw_value(columns_[index], *this, storage_[index]); }
  Value tag(std::string_view name) override { return tag_value(name, *this); }

  [[nodiscard]] pool::Heap heap() const { return current().request.heap(); }
  [[nodiscard]] const pool::RequestRecord& request() const { return current().request.record(); }
  [[nodiscard]] static const pool::TimerRecord* timer() { return nullptr; }
  [[nodiscard]] std::uint64_t request_id() const { return current().id; }
  [[nodiscard]] WallTime arrival() const { return current().arrival.wall; }

 private:
  [[nodiscard]] const report::SlowRequest& current() const { return *requests_[next_ - 1]; }

  const Requests& requests_;
  const RawColumns& columns_;
  std::size_t next_ = 0;
  std::vector<std::string> storage_{columns_.size()};
};

class SlowRows final : public sql::Rows {
 public:
  SlowRows(StatementReadRef read, const RawColumns& columns) : read_(std::move(read)), columns_(columns) {
    read_->statement.charge(read_->reading.slow_requests->size() * sizeof(std::uintptr_t));
    for (const auto& slow : *read_->reading.slow_requests) requests_.push_back(slow.get());
    std::ranges::sort(requests_, std::greater(), [](const auto* slow) { return slow->request.record().numbers.time; });
  }

  [[nodiscard]] std::uint64_t estimated_count() const override { return requests_.size(); }
  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override {
    return std::make_unique<SlowCursor>(requests_, columns_);
  }

 private:
  const StatementReadRef read_;
  const RawColumns& columns_;
  Requests requests_;
};

class SlowProvider final : public TableProvider {
 public:
  SlowProvider() {
    describe_raw_table(raw_columns_, *this);
    columns.front().seekable = false;
    needs.slow_requests = true;
    has_tags = true;
  }

  std::unique_ptr<sql::Rows> rows(const sql::TableRead& /*table*/, const StatementReadRef& read) const override {
    return std::make_unique<SlowRows>(read, raw_columns_);
  }

 private:
  const RawColumns raw_columns_ = slow_requests_columns();
};

}  // namespace

ProviderRef slow_requests_provider() { return std::make_shared<SlowProvider>(); }

}  // namespace pinbad::catalog
