#include "report/followers/thinning.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <utility>

#include <boost/sort/pdqsort/pdqsort.hpp>

namespace pinbad::report {
namespace {

// A sample's numbers side by side, since sorting through pointers would wait for memory at each comparison.
struct Candidate {
  std::uint64_t order;  // By script, status and time.
  double claim;
  std::uint32_t bytes;
  std::uint32_t index;
};

// Times are not negative, so their bits have their order.
Candidate candidate_of(const SampledRequest& sample, std::uint32_t index) {
  const pool::RequestRecord& record = sample.request.record();
  const std::uint64_t script = sample.request.script_hash();
  return {script << 32U | std::min(record.numbers.status, 1023U) << 22U |
              std::bit_cast<std::uint32_t>(record.numbers.time) >> 10U,
          sample.weight * sample.preference, static_cast<std::uint32_t>(bytes_of(sample)), index};
}

// The factor from claims to chances with which the kept samples are expected to take `bytes_max`. The strongest claims
// are kept for certain, and the others share what is left. Each round finds more of the strongest, until none is.
double chance_per_claim(std::span<Candidate> uncertain, std::size_t bytes_max) {
  for (auto room = static_cast<double>(bytes_max); !uncertain.empty();) {
    double claimed = 0;
    for (const Candidate& each : uncertain) claimed += each.claim * each.bytes;
    const auto certain =
        std::ranges::partition(uncertain, [&](const Candidate& each) { return each.claim * room < claimed; });
    if (certain.empty()) return room / claimed;
    for (const Candidate& each : certain) room -= each.bytes;
    uncertain = uncertain.first(uncertain.size() - certain.size());
  }
  return HUGE_VAL;
}

// Takes the samples that still have a weight, and divides that by their chance. They get one allocation for all their
// heaps, so that they hold no memory of any others.
std::vector<SampledRequest> gather(std::span<SampledRequest*> samples, auto chance_of) {
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (SampledRequest* sample : samples) {  // With no branch, which would be guessed wrong.
    const auto is_kept = static_cast<std::size_t>(sample->weight > 0);
    samples[count] = sample;
    count += is_kept;
    bytes += is_kept * sample->request.bytes();
  }
  pool::RequestCopy::Arena arena(bytes);
  std::vector<SampledRequest> gathered;
  gathered.reserve(count);
  for (SampledRequest* sample : samples.first(count)) {
    sample->weight /= chance_of(*sample);
    gathered.emplace_back(std::move(*sample)).request.move_to(arena);
  }
  return gathered;
}

}  // namespace

std::size_t bytes_of(std::span<const SampledRequest> samples) {
  std::size_t bytes = 0;
  for (const SampledRequest& sample : samples) bytes += bytes_of(sample);
  return bytes;
}

// This is Deville and Tillé's ordered pivotal method. Each sample meets the survivor of those before it, and one of the
// two takes the other's chance. Every chance is honoured exactly, and the kept ones spread evenly over the order.
std::vector<SampledRequest> merge_and_thin(std::span<std::vector<SampledRequest>> parts, std::size_t bytes_max,
                                           std::mt19937_64& random) {
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const std::vector<SampledRequest>& part : parts) {
    count += part.size();
    bytes += bytes_of(part);
  }
  if (bytes <= bytes_max) {
    std::vector<SampledRequest> all;
    all.reserve(count);
    for (std::vector<SampledRequest>& part : parts) std::ranges::move(part, std::back_inserter(all));
    return all;
  }

  std::vector<SampledRequest*> samples(count);
  std::vector<Candidate> candidates;
  candidates.reserve(count);
  for (SampledRequest& sample : parts | std::views::join) {
    samples[candidates.size()] = &sample;
    candidates.push_back(candidate_of(sample, static_cast<std::uint32_t>(candidates.size())));
  }
  const double factor = chance_per_claim(candidates, bytes_max);
  const auto chance_of = [&](double claim) { return std::min(claim * factor, 1.0); };
  const auto happens = [&](double chance) { return static_cast<double>(random() >> 11U) * 0x1p-53 < chance; };
  std::erase_if(candidates, [&](const Candidate& each) { return chance_of(each.claim) == 1; });
  boost::sort::pdqsort_branchless(candidates.begin(), candidates.end(),
                                  [](const Candidate& a, const Candidate& b) { return a.order < b.order; });

  const Candidate* survivor = nullptr;
  const auto drop = [&](const Candidate* loser) {
    if (loser != nullptr) samples[loser->index]->weight = 0;
  };
  double carried = 0;
  for (const Candidate& each : candidates) {
    const double chance = chance_of(each.claim);
    if (carried + chance < 1) {
      carried += chance;
      drop(happens(chance / carried) ? std::exchange(survivor, &each) : &each);
    } else {
      if (happens((1 - chance) / (2 - carried - chance))) survivor = &each;  // The other one is kept.
      carried += chance - 1;
    }
  }
  if (!happens(carried)) drop(survivor);

  return gather(samples, [&](const SampledRequest& sample) { return chance_of(sample.weight * sample.preference); });
}

}  // namespace pinbad::report
