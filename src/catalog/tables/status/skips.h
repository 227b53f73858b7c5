#pragma once

#include <string>

#include "pinbad/report/snapshot.h"

namespace pinbad::catalog {

// What a report has left out and why, such as "12 timers lacked the tag 'server'". Empty if nothing.
[[nodiscard]] std::string describe_skips(const report::ReportSpec& spec, const report::ReportStats& stats);

}  // namespace pinbad::catalog
