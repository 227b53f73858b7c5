#pragma once

namespace pinbad {

// Gives the system back what malloc keeps for later, which after a burst would look like a leak. Takes milliseconds.
void return_free_memory();

}  // namespace pinbad
