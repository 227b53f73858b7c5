#pragma once

#include <algorithm>
#include <cmath>

#include "incident/cause/sample_table.h"
#include "pinbad/base/evidence.h"

// Averages over samples.
namespace pinbad::incident {

// Logarithms tame heavy tails, and make a doubling the same size on every page.
[[nodiscard]] inline double log_time(double seconds) { return std::log(std::max(seconds, 1e-4)); }

// Weighted sums from before a change and during it.
struct Means {
  Ratio before;
  Ratio during;

  void add(const SampleTable::Request& request, double amount, double base = 1) {
    Ratio& side = request.during ? during : before;
    side = side + Ratio{amount * request.weight, base * request.weight};
  }
  [[nodiscard]] double rise() const { return during.value() - before.value(); }
  [[nodiscard]] double excess() const { return before.base > 0 ? rise() * during.base : 0; }
  [[nodiscard]] double ratio() const { return before.value() > 0 ? during.value() / before.value() : HUGE_VAL; }
};

}  // namespace pinbad::incident
