#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pinbad/report/snapshot.h"
#include "report/input/batch.h"
#include "report/input/filter_meter.h"

namespace pinbad::report {

// Picks the events of a batch that one report counts, and notes in its stats what became of the others.
class Selector {
 public:
  using Events = std::vector<std::uint32_t>;

  Selector(const CompiledSpec& report, Batch& batch, FilterReserve& reserve, ReportStats& stats);

  // Replaces `events` with those of the requests `begin` to `end` that pass the filters and have the keys' tags, in
  // ascending order. If the filters take too long it gives up, and sets the stats' stop_reason.
  void select(std::uint32_t begin, std::uint32_t end, Events& events);

  // Replaces `verdicts` with those of one of the spec's conditions, on each of `events`.
  void judge(std::size_t condition, const Events& events, std::vector<Verdict>& verdicts);

 private:
  // These two return how many events they removed.
  std::size_t apply_filters(Level level, Events& events);
  std::size_t require_tags(Level level, Events& events);

  [[nodiscard]] std::vector<Verdict> judge(Level level, const Attribute& attribute, ExpressionTest& test,
                                           const Events& events);
  template <typename Value, typename Judge>
  [[nodiscard]] std::vector<Verdict> judge(std::span<const Value> values, Judge judge_one, const Events& events);

  const CompiledSpec& report_;
  const ReportSpec& spec_;
  Batch& batch_;
  std::optional<FilterMeter> meter_;  // If it has anything to test.
  ReportStats& stats_;
};

}  // namespace pinbad::report
