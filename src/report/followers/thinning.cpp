#include "report/followers/thinning.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "pinbad/base/memory.h"

namespace pinbad::report {
namespace {

double claim_of(const SampledRequest* sample) { return sample->weight * sample->preference; }

// The factor from claims to chances with which the kept samples are expected to take `bytes_max`. The strongest claims
// are kept for certain, and the others share what is left.
double chance_per_claim(std::span<const SampledRequest*> samples, std::size_t bytes_max) {
  std::ranges::sort(samples, std::greater(), claim_of);
  auto room = static_cast<double>(bytes_max);
  double claimed = 0;
  for (const SampledRequest* sample : samples) claimed += claim_of(sample) * static_cast<double>(bytes_of(*sample));
  for (const SampledRequest* sample : samples) {
    if (claim_of(sample) * room < claimed) return room / claimed;
    room -= static_cast<double>(bytes_of(*sample));
    claimed -= claim_of(sample) * static_cast<double>(bytes_of(*sample));
  }
  return HUGE_VAL;
}

}  // namespace

std::size_t bytes_of(const SampledRequest& sample) { return sizeof sample + allocated_bytes(sample.request.bytes()); }

// This is Deville and Tillé's ordered pivotal method. Each sample meets the survivor of those before it, and one of the
// two takes the other's chance. Every chance is honoured exactly, and the kept ones spread evenly over the order.
std::vector<SampledRequest> thin(std::vector<const SampledRequest*> samples, std::size_t bytes_max,
                                 std::mt19937_64& random) {
  const double factor = chance_per_claim(samples, bytes_max);
  const auto chance_of = [&](const SampledRequest* sample) { return std::min(claim_of(sample) * factor, 1.0); };
  const auto happens = [&](double chance) { return std::uniform_real_distribution<double>()(random) < chance; };
  std::ranges::sort(samples, {}, [](const SampledRequest* sample) {
    const pool::RequestRecord& record = sample->request.record();
    return std::tuple(sample->request.heap().text(record.script_name), record.numbers.status, record.numbers.time);
  });

  std::vector<const SampledRequest*> kept;
  const SampledRequest* survivor = nullptr;
  double carried = 0;
  for (const SampledRequest* sample : samples) {
    const double chance = chance_of(sample);
    if (chance == 1) {
      kept.push_back(sample);
    } else if (carried + chance < 1) {
      carried += chance;
      if (happens(chance / carried)) survivor = sample;
    } else {
      kept.push_back(happens((1 - chance) / (2 - carried - chance)) ? std::exchange(survivor, sample) : sample);
      carried += chance - 1;
    }
  }
  if (happens(carried)) kept.push_back(survivor);

  std::ranges::sort(kept, {}, &SampledRequest::id);
  std::vector<SampledRequest> copies;
  copies.reserve(kept.size());
  for (const SampledRequest* sample : kept) copies.emplace_back(*sample).weight /= chance_of(sample);
  return copies;
}

}  // namespace pinbad::report
