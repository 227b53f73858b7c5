#pragma once

#include <optional>

#include "incident/detect/series.h"
#include "incident/explain/description.h"
#include "pinbad/incident/finder.h"

// Following an open incident on exact data: its size, and its end.
namespace pinbad::incident {

// Chooses the key that shows the incident best, freezes its baseline, and sets the incident's figures.
void choose_witness(SeriesTable& series, const Description& description, const FinderOptions& options, Watch& watch,
                    Incident& incident);

// Takes in the next step, which the witness's series has already, if it is still there. Updates the incident's figures,
// and ends it on recovery.
void follow(const Series* witness, const ClosedStep& step, const FinderOptions& options, Watch& watch,
            Incident& incident);

}  // namespace pinbad::incident
