#pragma once

#include <memory>
#include <memory_resource>

#include "catalog/tables/report/step_position.h"
#include "pinbad/history/stored_steps.h"

// A timeline's rows from the disk, before and among those in memory.
namespace pinbad::catalog {

// What the cursors of one table of a statement share.
class HistoryRead {
 public:
  // Null if no history is kept, or if it cannot be had, of which it warns.
  [[nodiscard]] static std::shared_ptr<HistoryRead> open(const sql::TableRead& table, const ReportRead& read);

  HistoryRead(const sql::TableRead& table, const ReportRead& read, std::unique_ptr<history::StoredSteps> steps);

  [[nodiscard]] bool has_older_steps() const { return steps_->oldest().has_value(); }

 private:
  friend class HistoryPosition;

  void warn_once(bool& has_warned, std::string_view what);
  [[nodiscard]] std::string_view copy(std::string_view bytes);

  const std::string table_;
  sql::StatementContext& statement_;
  const std::unique_ptr<history::StoredSteps> steps_;
  history::StepSelection selection_;
  std::uint64_t rows_wanted_ = UINT64_MAX;  // If the statement wants only its oldest rows.

  // A step is gone when the cursor moves on. What has been promised to last is copied, and nothing else.
  bool has_scanned_ = false;
  bool keeps_histograms_ = false;
  std::pmr::monotonic_buffer_resource copies_;

  bool has_warned_of_overflow_ = false;
  bool has_warned_of_filter_ = false;
  bool has_warned_of_damage_ = false;
};

// Walks both, oldest first.
class HistoryPosition {
 public:
  explicit HistoryPosition(const ReportRead& read)
      : read_(read), history_(*read.history), key_count_(read.layout.spec.keys.size()), memory_(read) {}

  static std::size_t count(const ReportRead& read);
  static bool promise_lasting_histograms(const ReportRead& read) {
    return read.history->keeps_histograms_ = read.history->keeps_histograms_ || !read.history->has_scanned_;
  }

  void start(const RowsWanted& wanted);

  bool next() {
    if (!is_stored_) {
      has_memory_row_ = memory_.next();
    } else if (++row_ < stored_->rows) {
      return true;
    } else {
      fetch();
    }
    is_stored_ = stored_ != nullptr && (!has_memory_row_ || stored_->time <= memory_.time());
    return is_stored_ || has_memory_row_;
  }

  // As StepPosition's. A run ends with a stored step, and has rows from memory only once no stored step is left.
  std::size_t extend_run(std::size_t rows_max) {
    if (!is_stored_) return memory_.extend_run(stored_ == nullptr ? rows_max : 1);
    run_start_ = row_;
    return std::min(rows_max, stored_->rows - row_);
  }
  void select(std::size_t place_in_run) {
    if (!is_stored_) return memory_.select(place_in_run);
    row_ = run_start_ + place_in_run;
  }

  [[nodiscard]] static bool has_events() { return true; }
  [[nodiscard]] WallTime time() const { return is_stored_ ? stored_->time : memory_.time(); }
  [[nodiscard]] double seconds() const { return is_stored_ ? seconds_ : memory_.seconds(); }
  [[nodiscard]] history::KeyText key(std::size_t index) const {
    return is_stored_ ? stored_->keys[row_ * key_count_ + index] : memory_.key(index);
  }
  [[nodiscard]] bool lacks(const ReportColumn& column) const {
    return is_stored_ ? lacks_any_ && column.is_among(stored_->caveats.lacking) : memory_.lacks(column);
  }

  report::Amount merged(std::size_t index) { return exact_total(index); }
  double total(std::size_t index) { return report::to_double(exact_total(index)); }
  report::Amount exact_total(std::size_t index) {
    if (!is_stored_) return memory_.exact_total(index);
    const std::vector<report::Amount>& column = stored_->amounts[index];
    return column.empty() ? 0 : column[row_];
  }

  [[nodiscard]] HistogramView histogram(std::size_t index);
  std::span<const Bin> bins(std::size_t index);

 private:
  void fetch();

  const ReportRead& read_;
  HistoryRead& history_;
  const std::size_t key_count_;
  StepPosition memory_;
  bool has_memory_row_ = false;  // It may be ahead, and wait for the stored step to end.

  std::unique_ptr<history::StepScan> scan_;
  std::size_t charged_ = 0;
  std::uint64_t rows_fetched_ = 0;
  const history::StoredStep* stored_ = nullptr;
  bool is_stored_ = false;
  std::size_t row_ = 0;
  std::size_t run_start_ = 0;
  double seconds_ = 0;
  bool lacks_any_ = false;
  std::vector<Bin> bins_;
};

}  // namespace pinbad::catalog
