#include "pinbad/base/listening_socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <system_error>

#include <fmt/core.h>

#include "pinbad/base/socket.h"
#include "pinbad/base/text.h"

namespace pinbad {
namespace {

// The error is errno's.
std::expected<ListeningSocket, int> listen_at(SocketAddress address, bool v6_only) {
  Descriptor socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return std::unexpected(errno);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, v6_only ? 1 : 0);
  // Accepted sockets inherit these. Without the last, each client that stops reading ties up 4 MiB in the kernel.
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 512 << 10);
  if (bind(socket.get(), address.get(), address.size) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), address.get(), &address.size) != 0) {
    return std::unexpected(errno);
  }
  return ListeningSocket{std::move(socket), address.name(), address.port()};
}

std::string explain(const SocketAddress& address, int error, const ListenerRole& role) {
  const std::string fix =
      error == EADDRINUSE      ? fmt::format("; stop what listens there, or choose another {}", role.port_setting)
      : error == EADDRNOTAVAIL ? fmt::format("; {} must be an address of this machine", role.address_setting)
      : error == EACCES        ? fmt::format("; choose a {} from 1024 up", role.port_setting)
                               : "";
  return fmt::format("cannot listen for {} on {}: {}{}", role.protocol, address.name(),
                     std::generic_category().message(error), fix);
}

}  // namespace

std::expected<std::vector<ListeningSocket>, std::string> listen_tcp(std::string_view names, std::uint16_t port,
                                                                    const ListenerRole& role) {
  std::vector<ListeningSocket> listeners;
  std::set<Address> open;
  const auto is_open = [&](const SocketAddress& address) { return open.contains(address.host()); };
  const std::vector<std::string_view> pieces = split(trim(names), ',');
  for (const std::string_view piece : pieces) {
    const std::string_view name = trim(piece);
    auto addresses = resolve(name, port);
    if (!addresses) {
      return std::unexpected(
          fmt::format("{} '{}' is not an address: {}", role.address_setting, name, addresses.error()));
    }
    std::string failure;
    for (SocketAddress address : *addresses) {
      if (is_open(address)) continue;
      if (!listeners.empty()) address.set_port(listeners.front().port);
      auto listener = listen_at(address, /*v6_only=*/pieces.size() > 1 && name != "*");
      if (listener) {
        listeners.push_back(std::move(*listener));
        open.insert(address.host());
        continue;
      }
      failure = explain(address, listener.error(), role);
      // A name such as localhost may stand for an IPv6 address on a machine that has IPv6 off.
      if (listener.error() != EADDRNOTAVAIL && listener.error() != EAFNOSUPPORT) return std::unexpected(failure);
    }
    if (std::ranges::none_of(*addresses, is_open)) return std::unexpected(failure);
  }
  return listeners;
}

}  // namespace pinbad
