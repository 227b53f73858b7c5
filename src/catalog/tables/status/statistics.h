#pragma once

#include <vector>

#include "pinbad/catalog/catalog.h"

namespace pinbad::catalog {

// The one list behind SHOW STATUS and /metrics.
[[nodiscard]] std::vector<Statistic> collect_statistics(const Sources& sources);

}  // namespace pinbad::catalog
