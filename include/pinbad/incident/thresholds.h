#pragma once

namespace pinbad::incident {

// The least change of each kind that is an incident.
struct Thresholds {
  double slower_ratio = 2;
  double error_points = 5;
  double traffic_ratio = 3;
  double memory_ratio = 2;
};

}  // namespace pinbad::incident
