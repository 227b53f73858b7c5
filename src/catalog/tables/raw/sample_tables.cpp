#include <algorithm>
#include <vector>

#include "catalog/tables/bounds.h"
#include "catalog/tables/provider.h"
#include "catalog/tables/raw/raw_values.h"

namespace pinbad::catalog {
namespace {

using pool::Level;
using report::SampledRequest;
using sql::Value;
using Kind = RawColumn::Kind;

std::int64_t id_of(const SampledRequest& sample) { return static_cast<std::int64_t>(sample.id); }
std::int64_t last_timer_id_of(const SampledRequest& sample) {
  return id_of(sample) + std::max<int>(sample.request.record().timer_count, 1) - 1;
}
std::int64_t micros_of(const SampledRequest& sample) { return sample.time.time_since_epoch().count(); }

class SampleCursor final : public sql::Cursor {
 public:
  SampleCursor(const report::SampleList& batches, Level level, const RawColumns& columns)
      : batches_(batches), level_(level), columns_(columns) {}

  void start(std::span<const sql::Constraint> constraints) override {
    request_ids_ = timer_ids_ = times_ = {};
    for (const sql::Constraint& constraint : constraints) {
      const Kind kind = columns_[constraint.column].kind;
      if (kind == Kind::request_id) request_ids_.narrow(constraint);
      if (kind == Kind::timer_id) timer_ids_.narrow(constraint);
      if (kind == Kind::time) times_.narrow(constraint);
    }
    const auto is_wholly_early = [this](const auto& batch) { return is_early(batch->requests.back()); };
    batches_ahead_ = {std::ranges::partition_point(batches_, is_wholly_early), batches_.end()};
    requests_ahead_ = {};
    timers_ = {};
  }

  bool next() override {
    if (level_ == Level::request) return next_request();
    if (!timers_.empty()) timers_ = timers_.subspan(1);
    while (timers_.empty()) {
      if (!next_request()) return false;
      timers_ = heap().timers(request());
    }
    return true;
  }

  Value get(std::size_t index) override {
    const RawColumn& column = columns_[index];
    if (column.kind == Kind::weight) return Value::of_real(sample_->weight);
    if (column.kind == Kind::timer_id)
      return Value::of_integer(id_of(*sample_) + (timer() - heap().timers(request()).data()));
    return raw_value(column, *this, storage_[index]);
  }

  Value tag(std::string_view name) override { return tag_value(name, *this); }

  [[nodiscard]] pool::Heap heap() const { return sample_->request.heap(); }
  [[nodiscard]] const pool::RequestRecord& request() const { return sample_->request.record(); }
  [[nodiscard]] const pool::TimerRecord* timer() const { return timers_.data(); }
  [[nodiscard]] std::uint64_t request_id() const { return sample_->id; }
  [[nodiscard]] WallTime arrival() const { return sample_->time; }

 private:
  [[nodiscard]] bool is_early(const SampledRequest& sample) const {
    return id_of(sample) < request_ids_.low || last_timer_id_of(sample) < timer_ids_.low ||
           micros_of(sample) < times_.low;
  }

  [[nodiscard]] bool next_request() {
    for (; requests_ahead_.empty(); batches_ahead_ = batches_ahead_.subspan(1)) {
      if (batches_ahead_.empty()) return false;
      const std::span all = batches_ahead_.front()->requests;
      requests_ahead_ = {std::ranges::partition_point(all, [this](const auto& each) { return is_early(each); }),
                         all.end()};
    }
    sample_ = &requests_ahead_.front();
    requests_ahead_ = requests_ahead_.subspan(1);
    return id_of(*sample_) <= std::min(request_ids_.high, timer_ids_.high) && micros_of(*sample_) <= times_.high;
  }

  const std::span<const report::SampleList::value_type> batches_;
  const Level level_;
  const RawColumns& columns_;
  std::vector<std::string> storage_{columns_.size()};
  Bounds request_ids_;
  Bounds timer_ids_;
  Bounds times_;
  std::span<const report::SampleList::value_type> batches_ahead_;
  std::span<const SampledRequest> requests_ahead_;
  const SampledRequest* sample_ = nullptr;
  std::span<const pool::TimerRecord> timers_;  // The current one first. None in a table of requests.
};

class SampleRows final : public sql::Rows {
 public:
  SampleRows(StatementReadRef read, Level level, const RawColumns& columns)
      : read_(std::move(read)), level_(level), columns_(columns) {}

  [[nodiscard]] std::uint64_t estimated_count() const override {
    constexpr std::uint64_t kUsualTimers = 5;
    std::uint64_t count = 0;
    for (const auto& batch : *read_->reading.samples) count += batch->requests.size();
    return level_ == Level::timer ? count * kUsualTimers : count;
  }

  [[nodiscard]] std::unique_ptr<sql::Cursor> cursor() const override {
    return std::make_unique<SampleCursor>(*read_->reading.samples, level_, columns_);
  }

 private:
  const StatementReadRef read_;
  const Level level_;
  const RawColumns& columns_;
};

class SampleProvider final : public TableProvider {
 public:
  explicit SampleProvider(Level level) : level_(level), raw_columns_(sample_columns(level)) {
    describe_raw_table(raw_columns_, *this);
    needs.samples = true;
    has_tags = true;
  }

  std::unique_ptr<sql::Rows> rows(const sql::TableRead& /*table*/, const StatementReadRef& read) const override {
    return std::make_unique<SampleRows>(read, level_, raw_columns_);
  }

 private:
  const Level level_;
  const RawColumns raw_columns_;
};

}  // namespace

ProviderRef request_samples_provider() { return std::make_shared<SampleProvider>(Level::request); }
ProviderRef timer_samples_provider() { return std::make_shared<SampleProvider>(Level::timer); }

}  // namespace pinbad::catalog
