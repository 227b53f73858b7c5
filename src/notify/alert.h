#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "pinbad/base/clock.h"

namespace pinbad::incident {
struct Incident;
}

namespace pinbad::notify {

// An incident, or a trouble of pinbad's own, as it is now and as messages tell it. Plain data.
struct Alert {
  std::string id;  // An incident's number; for anything else, a word and a number.
  std::string kind;
  std::string scope;
  std::uint64_t causes = 0;  // How many it names: a timer, a tag that it came with, and an error.
  std::string summary;
  std::uint64_t impact = 0;
  WallTime started;
  std::optional<WallTime> ended;
  std::string end_reason;
  std::string merged_into;  // The id of the alert that it turned out to be a part of.
  bool critical = false;
  bool recovering = false;
  bool acknowledged = false;
  bool muted = false;
  std::string columns;  // Its row of `incidents`, as a JSON object.

  friend bool operator==(const Alert&, const Alert&) = default;
};

// Greater for one that people should hear of first.
[[nodiscard]] inline auto urgency_of(const Alert& alert) {
  return std::tuple(!alert.ended, alert.critical, alert.impact);
}

[[nodiscard]] Alert alert_of(const incident::Incident& row);

// A critical alert about pinbad itself. `name` says which trouble it is.
[[nodiscard]] Alert own_alert(std::string_view name, std::string summary, WallTime started,
                              std::optional<WallTime> ended = {});

enum class Event : std::uint8_t {
  opened,
  escalated,  // It has become critical.
  changed,    // It has gained a cause, has turned into failures, or goes on under another id.
  reminder,   // It goes on, or its mute is over.
  acknowledged,
  muted,
  ended,
  lost,  // Its row has gone while it was open, so nobody knows when it ends.
  test,
};

// What waits to be sent to one destination.
struct Message {
  Event event = Event::opened;
  Alert alert;
  std::string key;  // What a pager knows the alert by. The same in all messages about it.
  WallTime made;
  std::uint64_t serial = 0;  // Counts the destination's messages.
  std::uint64_t others = 0;  // How many more alerts have opened with it, under the same key.

  friend bool operator==(const Message&, const Message&) = default;
};

}  // namespace pinbad::notify
