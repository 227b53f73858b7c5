#pragma once

#include <optional>
#include <span>
#include <vector>

#include "incident/cause/investigation.h"

// Naming the cause of a change that the samples have confirmed.
namespace pinbad::incident {

// Goes from keys that changed to the narrowest part that holds the change, and on to the service behind that.
// Nothing if no sample has the keys.
[[nodiscard]] std::optional<Cause> find_cause(const Investigation& investigation, std::span<const Key> keys,
                                              bool gradual);

// The tags of the timers in which the cause's requests were stuck, if there are such. Most of the requests that a lock
// hurts never get as far as its timer, so a few are enough. Otherwise the timer that the cause has: that gives way only
// if it is around the whole request, as a proxy's is.
[[nodiscard]] std::vector<Key> find_stuck_timer(const SampleTable& table, const Cause& cause);

}  // namespace pinbad::incident
