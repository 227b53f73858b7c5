#pragma once

#include <optional>

#include "sql/exec/aggregate.h"

// The aggregates that take a histogram column, or seconds.
namespace pinbad::sql {

// Gives that percentile of the sum of its histograms, or without one the sum itself.
[[nodiscard]] Aggregate* make_merged_histogram(Context& context, const AggregateCall& call,
                                               std::optional<double> percent);

[[nodiscard]] Aggregate* make_share_below(Context& context, AggregateCall& call);

}  // namespace pinbad::sql
