#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/descriptor.h"

namespace pinbad {

// An IPv4 or IPv6 address and port, as system calls take and fill it in.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] int family() const { return storage.ss_family; }
  [[nodiscard]] std::uint16_t port() const;
  void set_port(std::uint16_t port);

  // An IPv4 address is spelled as one even when it came through an IPv6 socket.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] std::string name() const;  // With the port.
  [[nodiscard]] bool is_loopback() const;
};

// The addresses of a host name; of a numeric address, which may be in brackets; or of "*", which is all of this
// machine's. IPv4 comes first, since most senders know no other. Never empty. The error is the cause alone.
[[nodiscard]] std::expected<std::vector<SocketAddress>, std::string> resolve(std::string_view name, std::uint16_t port);

bool set_option(const Descriptor& socket, int level, int name, int value);

// A non-blocking socket that listens.
struct TcpListener {
  Descriptor socket;
  SocketAddress address;
};

// For messages: what a listener serves, and the settings that place it.
struct ListenerRole {
  std::string_view protocol;
  std::string_view address_setting;
  std::string_view port_setting;
};

// Listens on every address of `names`, which have commas between. With port 0, all share the first one's choice.
[[nodiscard]] std::expected<std::vector<TcpListener>, std::string> listen_tcp(std::string_view names,
                                                                              std::uint16_t port,
                                                                              const ListenerRole& role);

// Whether this error of accept() belongs to one connection that failed while it waited. The next is then unaffected.
[[nodiscard]] bool is_failed_arrival(int error);

}  // namespace pinbad
