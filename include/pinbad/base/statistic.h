#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pinbad {

// A counter or a gauge of the daemon's own. SHOW STATUS and /metrics are both made from these.
struct Statistic {
  std::string name;    // Such as "datagrams_dropped".
  std::string reason;  // For counters that are split by cause; else empty.
  std::string_view help;
  bool is_counter = false;
  std::uint64_t value = 0;

  // Its row in SHOW STATUS, such as "Pinba_datagrams_dropped_overload".
  [[nodiscard]] std::string status_name() const { return "Pinba_" + name + (reason.empty() ? "" : "_") + reason; }
};

}  // namespace pinbad
