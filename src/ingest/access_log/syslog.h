#pragma once

#include <string_view>

namespace pinbad::ingest {

// The parts point into the datagram. Those that it lacks are empty.
struct SyslogMessage {
  std::string_view host;
  std::string_view program;  // Such as "nginx".
  std::string_view text;
};

// Takes off the header of RFC 3164 or RFC 5424, if there is one, and the newline or NUL at the end.
[[nodiscard]] SyslogMessage parse_syslog(std::string_view datagram);

}  // namespace pinbad::ingest
