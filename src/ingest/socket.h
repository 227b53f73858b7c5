#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <vector>

#include "pinbad/base/descriptor.h"
#include "pinbad/ingest/listener.h"

namespace pinbad::ingest {

// UDP sockets that share one port.
struct SocketGroup {
  std::vector<Descriptor> sockets;
  std::uint16_t port = 0;
  std::string endpoint;
  std::size_t receive_buffer = 0;  // What the kernel granted to each.
};

[[nodiscard]] std::expected<SocketGroup, std::string> bind_sockets(const ListenerOptions& options, std::size_t count);

// How many datagrams the kernel has dropped for this socket, modulo 2^32.
[[nodiscard]] std::uint32_t kernel_drops(const Descriptor& socket);

}  // namespace pinbad::ingest
