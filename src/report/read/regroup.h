#pragma once

#include "pinbad/report/reading.h"

namespace pinbad::report {

// A report of a family is published with the rows of the report that counts for it. This groups them by its own keys,
// on the reader's thread, and leaves every other snapshot of the reading as it is.
void regroup(Reading& reading, const ReadRequest& request);

}  // namespace pinbad::report
