#pragma once

#include <string>

namespace pinbad::incident {

// Such as "66 ms" and "4.2 MiB".
[[nodiscard]] std::string time_text(double seconds);
[[nodiscard]] std::string bytes_text(double bytes);

}  // namespace pinbad::incident
