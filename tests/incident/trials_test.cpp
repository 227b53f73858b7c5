// A short series of what bench/incidents.cpp plays in full.
#include <catch2/catch.hpp>

#include "simulation/trial.h"

namespace pinbad::simulation {
namespace {

TEST_CASE("a fault is one row that names it, and ends with it") {
  const std::string scenario = GENERATE("slow backend", "dead host");
  const Outcome outcome = run_trial(scenario, /*seed=*/1, /*rate=*/20, /*steps=*/30);
  CAPTURE(outcome.description);
  CHECK(outcome.mistake_when_due.empty());
  CHECK(outcome.mistake_at_end.empty());
  CHECK(outcome.rows.size() == 1);
  CHECK(outcome.ended_in_time);
}

}  // namespace
}  // namespace pinbad::simulation
