#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/descriptor.h"

namespace pinbad {

// A non-blocking stream socket that waits for connections.
struct ListeningSocket {
  Descriptor socket;
  std::string name;        // Its address and port, or the path of a Unix socket.
  std::uint16_t port = 0;  // 0 for a Unix socket.
};

// For messages: what a socket serves, and the settings that place it.
struct ListenerRole {
  std::string_view protocol;
  std::string_view address_setting;
  std::string_view port_setting;
};

// Listens on every address of `names`, which have commas between. With port 0, all share the first one's choice.
[[nodiscard]] std::expected<std::vector<ListeningSocket>, std::string> listen_tcp(std::string_view names,
                                                                                  std::uint16_t port,
                                                                                  const ListenerRole& role);

}  // namespace pinbad
