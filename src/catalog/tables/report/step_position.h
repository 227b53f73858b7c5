#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "catalog/tables/report/report_rows.h"

namespace pinbad::catalog {

// Walks the cells of a timeline's steps in memory, oldest first.
class StepPosition {
 public:
  explicit StepPosition(const ReportRead& read)
      : snapshot_(read.snapshot), amounts_(read.layout.spec.measures.size()) {}

  static std::size_t count(const ReportRead& read) {
    std::size_t cells = 0;
    for (const report::Step& step : read.snapshot.steps) cells += step.chunk->size();
    return cells;
  }

  static bool promise_lasting_histograms(const ReportRead& /*read*/) { return true; }

  void start(const RowsWanted& wanted) {
    const Bounds& time = wanted.time;
    const std::span steps = snapshot_.steps;
    const auto label = [](const report::Step& step) { return step.time.time_since_epoch().count(); };
    const auto first = std::ranges::lower_bound(steps, time.low, {}, label);
    steps_ = {first, std::ranges::upper_bound(first, steps.end(), time.high, {}, label)};
    next_ = steps_.empty() ? report::Chunk::Iterator() : steps_.front().chunk->begin();
    lacks_any_ = std::ranges::any_of(steps_, [](const report::Step& step) {
      return step.caveats.lacking.measures.any() || step.caveats.lacking.histograms.any();
    });
    choose_rows(wanted);
  }

  bool next() {
    forget_values();
    return advance(row_);
  }

  // Makes a run of the current row and those that follow it, and gives its size. Before the next call of next(), its
  // last row must be selected.
  std::size_t extend_run(std::size_t rows_max) {
    run_.resize(rows_max);
    run_[0] = row_;
    std::size_t size = 1;
    while (size < rows_max && advance(run_[size])) ++size;
    return size;
  }
  void select(std::size_t place_in_run) {
    forget_values();
    row_ = run_[place_in_run];
  }

  [[nodiscard]] static bool has_events() { return true; }
  [[nodiscard]] const report::Step& step() const { return *row_.step; }
  [[nodiscard]] WallTime time() const { return step().time; }
  [[nodiscard]] std::optional<std::string_view> key(std::size_t index) const {
    return snapshot_.key(row_.cell.row(), index);
  }
  [[nodiscard]] double seconds() const { return to_seconds(step().covered); }
  [[nodiscard]] HistogramView histogram(std::size_t index) const { return row_.cell.histogram(index); }
  [[nodiscard]] bool lacks(const ReportColumn& column) const {
    return lacks_any_ && column.is_among(step().caveats.lacking);
  }

  report::Amount merged(std::size_t index) { return exact_total(index); }
  double total(std::size_t index) { return report::to_double(exact_total(index)); }
  report::Amount exact_total(std::size_t index) {
    if (index >= amounts_read_) {
      amounts_read_ = amounts_read_ == 0 ? index + 1 : amounts_.size();
      row_.cell.read_amounts(std::span(amounts_).first(amounts_read_));
    }
    return amounts_[index];
  }

  std::span<const Bin> bins(std::size_t index) {
    if (std::exchange(binned_, index) != index) {
      bins_.clear();
      histogram(index).for_each([this](Bin bin) { bins_.push_back(bin); });
    }
    return bins_;
  }

 private:
  struct Row {
    const report::Step* step = nullptr;
    report::Cell cell;
  };

  // Over many steps it pays to find the rows that have the wanted keys once, and then to look those up in each step.
  void choose_rows(const RowsWanted& wanted) {
    constexpr std::size_t kStepsMin = 4;
    chosen_.reset();
    next_chosen_ = 0;
    if (wanted.keys.empty() || steps_.size() < kStepsMin) return;
    std::erase_if(chosen_.emplace(snapshot_.rows()), [&](report::RowId row) {
      return !wanted.has_keys([&](std::size_t index) { return snapshot_.key(row, index); });
    });
  }

  void forget_values() {
    amounts_read_ = 0;
    binned_.reset();
  }

  bool advance(Row& row) {
    if (chosen_) return advance_to_chosen(row);
    if (next_ == report::Chunk::end()) {
      if (steps_.size() < 2) return false;
      steps_ = steps_.subspan(1);
      next_ = steps_.front().chunk->begin();
    }
    row = {&steps_.front(), *next_};
    ++next_;
    return true;
  }

  bool advance_to_chosen(Row& row) {
    for (; !steps_.empty(); steps_ = steps_.subspan(1), next_chosen_ = 0) {
      while (next_chosen_ < chosen_->size()) {
        const std::optional<report::Cell> cell = steps_.front().chunk->find((*chosen_)[next_chosen_++]);
        if (!cell) continue;
        row = {&steps_.front(), *cell};
        return true;
      }
    }
    return false;
  }

  const report::Snapshot& snapshot_;
  std::span<const report::Step> steps_;
  report::Chunk::Iterator next_;
  std::optional<std::vector<report::RowId>> chosen_;
  std::size_t next_chosen_ = 0;
  Row row_;
  std::vector<Row> run_;
  bool lacks_any_ = false;
  std::vector<report::Amount> amounts_;
  std::size_t amounts_read_ = 0;
  std::vector<Bin> bins_;
  std::optional<std::size_t> binned_;
};

}  // namespace pinbad::catalog
