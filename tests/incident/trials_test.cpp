// One trial of bench/incidents.cpp. An optimised build runs a series of them as a test.
#include "simulation/trial.h"
#include "support/catch.h"

namespace pinbad::simulation {
namespace {

TEST_CASE("a fault is one row that names it, and ends with it") {
  const Outcome outcome = run_trial("slow backend", /*seed=*/1, /*rate=*/20, /*steps=*/18);
  CAPTURE(outcome.description);
  CHECK(outcome.mistake_when_due.empty());
  CHECK(outcome.mistake_at_end.empty());
  CHECK(outcome.rows.size() == 1);
  CHECK(outcome.ended_in_time);
}

TEST_CASE("the health checks of a dead site are no baseline for its visitors") {
  const Outcome outcome = run_trial("dead site", /*seed=*/1008, /*rate=*/20, /*steps=*/180);
  CAPTURE(outcome.description);
  CHECK(outcome.rows.size() == 1);
  CHECK(outcome.ended_in_time);
}

}  // namespace
}  // namespace pinbad::simulation
