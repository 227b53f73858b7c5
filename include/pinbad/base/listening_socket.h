#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/descriptor.h"

namespace pinbad {

// A non-blocking socket that waits for connections or datagrams.
struct ListeningSocket {
  Descriptor socket;
  std::string name;        // Its address and port, or the path of a Unix socket.
  std::uint16_t port = 0;  // 0 for a Unix socket.
};

// For messages: what a socket serves, and the settings that place it.
struct ListenerRole {
  std::string_view protocol;
  std::string_view address_setting;  // Empty for a Unix socket.
  std::string_view port_setting;     // Or that of a Unix socket's path.
};

// The error names the address, the cause and the setting to change.
using Listening = std::expected<std::vector<ListeningSocket>, std::string>;

// Listens on every address of `names`, which have commas between. With port 0, all share the first one's choice.
[[nodiscard]] Listening listen_tcp(std::string_view names, std::uint16_t port, const ListenerRole& role);

// `count` sockets on the first address of `name`, among which the kernel spreads the senders. A port that is in use is
// an error even if its owner would share it: a second daemon would silently take half of the traffic.
[[nodiscard]] Listening listen_udp(std::string_view name, std::uint16_t port, std::size_t count,
                                   const ListenerRole& role);

// Any user may connect, as to mysqld's socket: accounts decide who gets in. Replaces a socket file that nothing listens
// on.
[[nodiscard]] std::expected<ListeningSocket, std::string> listen_unix(const std::string& path,
                                                                      const ListenerRole& role);

}  // namespace pinbad
