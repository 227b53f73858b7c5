#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/incident/key.h"

namespace pinbad::incident {

enum class Kind : std::uint8_t { slower, errors, traffic, silence, memory };
enum class TimerChange : std::uint8_t { slower_calls, more_calls };

// Where a change is, and what brought it.
struct Cause {
  std::vector<Key> scope;  // Sorted. A request is in the scope if it has all of these; so none is the whole site.
  std::vector<Key> timer;  // The tags that the timers to blame share, sorted; none if no timer is to blame.
  TimerChange timer_change = TimerChange::slower_calls;
  std::optional<Key> coincides_with;
};

// How large a change is: p95 in seconds, error share, requests a second, or mean memory in bytes.
struct Levels {
  double before = 0;
  double during = 0;
  double mean_ratio = 1;  // For Kind::slower: the mean time during, over that before.
  bool of_timer = false;  // They are of the timer's time in a request, since whole requests changed too little.
};

// One thing that went wrong. Plain data.
struct Incident {
  std::uint64_t id = 0;
  WallTime started;
  std::optional<WallTime> ended;
  Kind kind = Kind::slower;
  Cause cause;
  Levels levels;
  double impact = 0;  // Requests affected so far.
  std::string example_before;
  std::string example_during;
};

[[nodiscard]] std::string_view name_of(Kind kind);
[[nodiscard]] std::string_view name_of(TimerChange change);

// Such as "script_name=/cart,tag.customer=acme", or "all".
[[nodiscard]] std::string scope_text(std::span<const Key> scope);

// Such as "group=mysql,server=db1".
[[nodiscard]] std::string tags_text(std::span<const Key> tags);

// Says all of an incident in plain words.
[[nodiscard]] std::string summary(const Incident& incident);

}  // namespace pinbad::incident
