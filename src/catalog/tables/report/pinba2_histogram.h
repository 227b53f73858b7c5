#pragma once

#include <span>
#include <string>

#include "pinbad/base/histogram.h"
#include "pinbad/report/spec.h"

// pinba2's arithmetic on its own linear buckets, which dashboards written for it expect.
namespace pinbad::catalog {

// In microseconds, interpolated within its bucket.
[[nodiscard]] double pinba2_percentile(std::span<const Bin> bins, const report::Scale& scale, double percent);

// The column histogram_data. Packet reports put a space after each bucket's colon.
[[nodiscard]] std::string pinba2_histogram_text(std::span<const Bin> bins, const report::Scale& scale, bool spaced);

}  // namespace pinbad::catalog
