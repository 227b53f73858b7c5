#include "pinbad/base/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

#include <fmt/core.h>

#include "pinbad/base/text.h"

namespace pinbad {
namespace {

const sockaddr_in& as_v4(const SocketAddress& address) { return reinterpret_cast<const sockaddr_in&>(address.storage); }
const sockaddr_in6& as_v6(const SocketAddress& address) {
  return reinterpret_cast<const sockaddr_in6&>(address.storage);
}

std::string host_to_look_up(std::string_view name) {
  if (name == "*") return Descriptor(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0)) ? "::" : "0.0.0.0";
  return std::string(name.starts_with('[') && name.ends_with(']') ? name.substr(1, name.size() - 2) : name);
}

// The error is errno's.
std::expected<TcpListener, int> listen_at(SocketAddress address, bool v6_only) {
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
  return TcpListener{std::move(socket), address};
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

std::uint16_t SocketAddress::port() const {
  return ntohs(family() == AF_INET6 ? as_v6(*this).sin6_port : as_v4(*this).sin_port);
}

void SocketAddress::set_port(std::uint16_t port) {
  (family() == AF_INET6 ? reinterpret_cast<sockaddr_in6&>(storage).sin6_port
                        : reinterpret_cast<sockaddr_in&>(storage).sin_port) = htons(port);
}

std::string SocketAddress::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (family() != AF_INET6) return inet_ntop(AF_INET, &as_v4(*this).sin_addr, text.data(), text.size());
  const in6_addr& v6 = as_v6(*this).sin6_addr;
  return IN6_IS_ADDR_V4MAPPED(&v6) ? inet_ntop(AF_INET, &v6.s6_addr[12], text.data(), text.size())
                                   : inet_ntop(AF_INET6, &v6, text.data(), text.size());
}

std::string SocketAddress::name() const {
  const std::string text = host();
  return text.contains(':') ? fmt::format("[{}]:{}", text, port()) : fmt::format("{}:{}", text, port());
}

bool SocketAddress::is_loopback() const { return host().starts_with("127.") || host() == "::1"; }

std::expected<std::vector<SocketAddress>, std::string> resolve(std::string_view name, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host_to_look_up(name).c_str(), std::to_string(port).c_str(), &hints, &first)) {
    return std::unexpected(error == EAI_SYSTEM ? std::generic_category().message(errno) : gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    SocketAddress address{.size = entry->ai_addrlen};
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
    if (std::ranges::count(addresses, address.host(), &SocketAddress::host) == 0) addresses.push_back(address);
  }
  std::ranges::stable_partition(addresses, [](const SocketAddress& address) { return address.family() == AF_INET; });
  return addresses;
}

bool set_option(const Descriptor& socket, int level, int name, int value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

std::expected<std::vector<TcpListener>, std::string> listen_tcp(std::string_view names, std::uint16_t port,
                                                                const ListenerRole& role) {
  std::vector<TcpListener> listeners;
  const auto is_open = [&](const SocketAddress& address) {
    return std::ranges::any_of(listeners,
                               [&](const TcpListener& open) { return open.address.host() == address.host(); });
  };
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
      if (!listeners.empty()) address.set_port(listeners.front().address.port());
      auto listener = listen_at(address, /*v6_only=*/pieces.size() > 1 && name != "*");
      if (listener) {
        listeners.push_back(std::move(*listener));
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

// Linux passes on the errors that are pending on the new socket; accept(2) lists them.
bool is_failed_arrival(int error) {
  constexpr std::array kErrors{ECONNABORTED, ECONNRESET,  EHOSTDOWN,  EHOSTUNREACH, ENETDOWN, ENETUNREACH,
                               ENONET,       ENOPROTOOPT, EOPNOTSUPP, EPROTO,       ETIMEDOUT};
  return std::ranges::count(kErrors, error) > 0;
}

}  // namespace pinbad
