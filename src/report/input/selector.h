#pragma once

#include <cstdint>
#include <vector>

#include "pinbad/report/snapshot.h"
#include "report/input/batch.h"
#include "report/input/filter_meter.h"

namespace pinbad::report {

// Picks the events of a batch that one report counts, and notes in its stats what became of the others.
class Selector {
 public:
  using Events = std::vector<std::uint32_t>;

  Selector(const CompiledSpec& report, Batch& batch, FilterMeter& meter, ReportStats& stats);

  // Replaces `events` with those of the requests `begin` to `end` that pass the filters and have the keys' tags, in
  // ascending order. If the filters take too long it gives up, and sets the stats' stop_reason.
  void select(std::uint32_t begin, std::uint32_t end, Events& events);

 private:
  enum class Verdict : std::uint8_t { passes, fails, error };

  // These two return how many events they removed.
  std::size_t apply_filters(Level level, Events& events);
  std::size_t require_tags(Level level, Events& events);

  template <typename Value, typename Passes>
  void apply_expression(std::span<const Value> values, Passes passes, Events& events);

  const CompiledSpec& report_;
  const ReportSpec& spec_;
  Batch& batch_;
  FilterMeter& meter_;
  ReportStats& stats_;
};

}  // namespace pinbad::report
