#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/address.h"
#include "pinbad/base/descriptor.h"

namespace pinbad {

// An Address and a port, or the path of a Unix socket, in the form that system calls take and fill in.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  // The error says that the path is too long.
  [[nodiscard]] static std::expected<SocketAddress, std::string> of_path(std::string_view path);

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] int family() const { return storage.ss_family; }
  [[nodiscard]] std::uint16_t port() const;  // 0 for a path.
  [[nodiscard]] std::string name() const;    // Such as "127.0.0.1:80", "[::1]:80" or the path.

  // These are for AF_INET and AF_INET6 only.
  [[nodiscard]] Address host() const;
  void set_port(std::uint16_t port);
  [[nodiscard]] bool is_loopback() const { return host().is_loopback(); }
};

// The addresses of a host name; of a numeric address, which may be in brackets; or of "*", which is all of this
// machine's. IPv4 comes first, since most senders know no other. Never empty. The error is the cause alone.
[[nodiscard]] std::expected<std::vector<SocketAddress>, std::string> resolve(std::string_view name, std::uint16_t port);

bool set_option(const Descriptor& socket, int level, int name, int value);

}  // namespace pinbad
