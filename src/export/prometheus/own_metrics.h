#pragma once

#include <span>

#include "export/prometheus/exposition.h"
#include "pinbad/base/clock.h"
#include "pinbad/base/statistic.h"
#include "pinbad/sql/session.h"

// The daemon's metrics about itself.
namespace pinbad::exporter {

// As pinbad_NAME, or pinbad_NAME_total for a counter.
void write_statistics(std::span<const Statistic> statistics, Exposition& out);

// The rows of SHOW STATUS that tell how the SQL port is doing, as pinbad_sql_*.
void write_sql_status(std::span<const sql::NamedValue> status, Exposition& out);

// The version, and the process_* metrics that dashboards expect of any target.
void write_process(WallTime started, Exposition& out);

}  // namespace pinbad::exporter
