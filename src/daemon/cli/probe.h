#pragma once

#include "daemon/config/settings.h"

namespace pinbad::daemon {

// Throws Failure unless a daemon with these settings greets a SQL client and, if it has an HTTP port, says there that
// it is healthy. Needs no account.
void probe(const Settings& settings);

}  // namespace pinbad::daemon
