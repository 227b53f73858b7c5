#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <string>
#include <vector>

#include "mysql/protocol/login.h"
#include "pinbad/base/descriptor.h"
#include "pinbad/mysql/server.h"

namespace pinbad::mysql {

// A non-blocking socket that listens.
struct Listener {
  Descriptor socket;
  std::string name;
  std::uint16_t port = 0;  // 0 for the Unix socket, whose name is its path.
};

// One for each address that the options name, then the Unix socket's.
[[nodiscard]] std::expected<std::vector<Listener>, std::string> open_listeners(const ServerOptions& options,
                                                                               bool loopback_only);

struct Accepted {
  Descriptor socket;  // Non-blocking.
  Peer peer;          // Without its connection id.
};

// The error is errno's.
[[nodiscard]] std::expected<Accepted, int> accept_client(int listener);

// Raises the limit on open files as far as needed and allowed. Gives the number of connections, at most `wanted`, that
// leaves the rest of the process the files it needs.
[[nodiscard]] std::size_t make_room_for_connections(std::size_t wanted);

}  // namespace pinbad::mysql
