#pragma once

#include "history/series.h"
#include "pinbad/incident/finder.h"

// The incidents as a series: one record, which each change replaces.
namespace pinbad::history {

// See Series::stage().
[[nodiscard]] bool stage_incidents(const incident::FinderState& state, Series& series);

[[nodiscard]] incident::FinderState restore_incidents(Series& series);

}  // namespace pinbad::history
