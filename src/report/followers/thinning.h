#pragma once

#include <random>
#include <span>
#include <vector>

#include "pinbad/base/memory.h"
#include "pinbad/report/samples.h"

namespace pinbad::report {

[[nodiscard]] inline std::size_t bytes_of(const SampledRequest& sample) {
  return sizeof sample + allocated_bytes(sample.request.bytes());
}
[[nodiscard]] std::size_t bytes_of(std::span<const SampledRequest> samples);

// Moves as many samples out of the parts as take about `bytes_max`, in their order and with weights raised to match. So
// the sum of weights over any subset keeps its expected value. For each script it also stays close to that.
[[nodiscard]] std::vector<SampledRequest> merge_and_thin(std::span<std::vector<SampledRequest>> parts,
                                                         std::size_t bytes_max, std::mt19937_64& random);

inline void thin(std::vector<SampledRequest>& samples, std::size_t bytes_max, std::mt19937_64& random) {
  samples = merge_and_thin({&samples, 1}, bytes_max, random);
}

}  // namespace pinbad::report
