#pragma once

#include <cmath>

// How strongly counts speak for a change. Evidence is the log-likelihood ratio of two levels against one: where nothing
// has changed, chance gives E about once in e^E comparisons.
namespace pinbad {

// Two sums over some period, such as errors and requests.
struct Ratio {
  double amount = 0;
  double base = 0;

  [[nodiscard]] double value() const { return base > 0 ? amount / base : 0; }
  friend Ratio operator+(Ratio a, Ratio b) { return {a.amount + b.amount, a.base + b.base}; }
  friend Ratio operator-(Ratio a, Ratio b) { return {a.amount - b.amount, a.base - b.base}; }
};

// For amounts that come at random, at some rate for each of the base.
[[nodiscard]] inline double evidence_of_two_rates(Ratio a, Ratio b) {
  const double pooled = (a + b).value();
  const auto part = [&](Ratio side) { return side.amount > 1e-9 ? side.amount * std::log(side.value() / pooled) : 0; };
  return part(a) + part(b);
}

// For amounts that count some of the base.
[[nodiscard]] inline double evidence_of_two_shares(Ratio a, Ratio b) {
  const auto others = [](Ratio share) { return Ratio{share.base - share.amount, share.base}; };
  return evidence_of_two_rates(a, b) + evidence_of_two_rates(others(a), others(b));
}

}  // namespace pinbad
