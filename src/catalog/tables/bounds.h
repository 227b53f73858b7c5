#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "pinbad/sql/table.h"

namespace pinbad::catalog {

// The integers that constraints on one column leave, both ends included.
struct Bounds {
  // Far beyond any id or time, and safe to scale and offset.
  static constexpr std::int64_t kFar = std::numeric_limits<std::int64_t>::max() / 4;

  std::int64_t low = -kFar;
  std::int64_t high = kFar;

  // Each unit of the constraint's value stands for `scale` of ours.
  void narrow(const sql::Constraint& constraint, std::int64_t scale = 1) {
    using enum sql::Comparison;
    const std::int64_t first = std::clamp(constraint.value.integer(), -kFar / scale, kFar / scale) * scale;
    const std::int64_t last = first + scale - 1;
    const sql::Comparison comparison = constraint.comparison;
    if (comparison != less && comparison != less_or_equal)
      low = std::max(low, comparison == greater ? last + 1 : first);
    if (comparison != greater && comparison != greater_or_equal)
      high = std::min(high, comparison == less ? first - 1 : last);
  }

  [[nodiscard]] bool is_open() const { return low == -kFar && high == kFar; }
};

}  // namespace pinbad::catalog
