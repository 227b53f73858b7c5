#pragma once

#include <map>
#include <memory>

#include "pinbad/report/reading.h"

namespace pinbad::report {

// What readers have asked to see since the builder last counted, all as of that count. Immutable once it is published:
// to add to it, the builder publishes a larger copy.
struct Publication {
  Instant horizon;                                                   // Everything that arrived before it is counted.
  std::map<std::uint64_t, std::shared_ptr<const Snapshot>> reports;  // By serial number.
  Reading followers;                                                 // All its parts but the reports.
  std::size_t text_bytes = 0;
  std::size_t slow_request_bytes = 0;
  std::size_t sample_bytes = 0;

  [[nodiscard]] bool covers(const ReadRequest& request) const;

  // The parts that the request names, and no others, so that a slow reader keeps no more alive. Requires covers().
  [[nodiscard]] Reading reading(const ReadRequest& request, Instant asked) const;
};

}  // namespace pinbad::report
