#pragma once

#include <span>

#include "export/prometheus/exposition.h"
#include "pinbad/incident/incident.h"

namespace pinbad::exporter {

// How many incidents are open, and the facts of each open one.
void write_incidents(std::span<const incident::Incident> incidents, Exposition& out);

}  // namespace pinbad::exporter
