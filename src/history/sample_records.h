#pragma once

#include "history/series.h"
#include "pinbad/report/builder.h"

// The samples as a series: one record for each batch.
namespace pinbad::history {

// See Series::stage().
[[nodiscard]] bool stage_samples(const report::SampleList& batches, Series& series);

void restore_samples(Series& series, report::Builder& builder);

}  // namespace pinbad::history
