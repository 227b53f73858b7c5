#include "ingest/socket.h"

#include <linux/sock_diag.h>
#include <netinet/in.h>

#include <array>
#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include "pinbad/base/socket.h"
#include "pinbad/base/text.h"

namespace pinbad::ingest {
namespace {

bool means_all(std::string_view address) {
  return address.empty() || address == "*" || equals_ignoring_case(address, "all");
}

// Fills in the port of `local`, if the kernel chose it.
std::expected<Descriptor, std::string> bind_socket(SocketAddress& local, bool shared, std::size_t receive_buffer) {
  Descriptor socket(::socket(local.family(), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const bool bound = socket && (!shared || set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1)) &&
                     (local.family() != AF_INET6 || set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
                     bind(socket.get(), local.get(), local.size) == 0 &&
                     getsockname(socket.get(), local.get(), &local.size) == 0;
  if (!bound) {
    const int error = errno;
    const std::string cause = std::system_category().message(error);
    return std::unexpected(error == EADDRINUSE ? cause + "; stop what is there, or choose another --pinba-port"
                                               : cause);
  }
  // The first needs CAP_NET_ADMIN; the second is silently capped at net.core.rmem_max.
  const int bytes = static_cast<int>(std::min<std::size_t>(receive_buffer, 1U << 29U));
  if (!set_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, bytes)) set_option(socket, SOL_SOCKET, SO_RCVBUF, bytes);
  return socket;
}

std::size_t granted_buffer(const Descriptor& socket) {
  int doubled = 0;  // Linux reports twice what was set: the other half is for its bookkeeping.
  socklen_t length = sizeof doubled;
  getsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &doubled, &length);
  return static_cast<std::size_t>(doubled / 2);
}

}  // namespace

std::expected<SocketGroup, std::string> bind_sockets(const ListenerOptions& options, std::size_t count) {
  const bool is_all = means_all(options.address);
  auto addresses = resolve(is_all ? "*" : options.address, options.port);
  if (!addresses) {
    return std::unexpected(
        fmt::format("cannot listen for packets on UDP '{}': {}", options.address, addresses.error()));
  }
  SocketAddress& local = addresses->front();
  const auto endpoint = [&] { return is_all ? fmt::format("*:{}", local.port()) : local.name(); };
  const auto failure = [&](std::string_view cause) {
    return std::unexpected(fmt::format("cannot listen for packets on UDP {}: {}", endpoint(), cause));
  };

  // With SO_REUSEPORT a second daemon would silently take half of the traffic, so first see that the port is free.
  const bool shared = count > 1;
  if (shared) {
    if (const auto probe = bind_socket(local, false, options.receive_buffer); !probe) return failure(probe.error());
  }
  SocketGroup group;
  while (group.sockets.size() < count) {
    auto socket = bind_socket(local, shared, options.receive_buffer);
    if (!socket) return failure(socket.error());
    group.sockets.push_back(std::move(*socket));
  }
  group.port = local.port();
  group.endpoint = endpoint();
  group.receive_buffer = granted_buffer(group.sockets.front());
  return group;
}

std::uint32_t kernel_drops(const Descriptor& socket) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> info{};
  socklen_t length = sizeof info;
  getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, info.data(), &length);
  return info[SK_MEMINFO_DROPS];
}

}  // namespace pinbad::ingest
