#include "pinbad/base/socket.h"

#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

#include <fmt/core.h>

namespace pinbad {
namespace {

const sockaddr_in& as_v4(const SocketAddress& address) { return reinterpret_cast<const sockaddr_in&>(address.storage); }
const sockaddr_in6& as_v6(const SocketAddress& address) {
  return reinterpret_cast<const sockaddr_in6&>(address.storage);
}

std::string host_to_look_up(std::string_view name) {
  if (name == "*") return Descriptor(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0)) ? "::" : "0.0.0.0";
  return std::string(without_brackets(name));
}

}  // namespace

std::uint16_t SocketAddress::port() const {
  return ntohs(family() == AF_INET6 ? as_v6(*this).sin6_port : as_v4(*this).sin_port);
}

void SocketAddress::set_port(std::uint16_t port) {
  (family() == AF_INET6 ? reinterpret_cast<sockaddr_in6&>(storage).sin6_port
                        : reinterpret_cast<sockaddr_in&>(storage).sin_port) = htons(port);
}

Address SocketAddress::host() const {
  return family() == AF_INET6 ? std::bit_cast<Address>(as_v6(*this).sin6_addr)
                              : Address::of_ipv4(&as_v4(*this).sin_addr);
}

std::string SocketAddress::name() const {
  return fmt::format(fmt::runtime(host().is_ipv4() ? "{}:{}" : "[{}]:{}"), host().to_string(), port());
}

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

}  // namespace pinbad
