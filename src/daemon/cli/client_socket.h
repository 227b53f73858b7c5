#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "pinbad/base/socket.h"

namespace pinbad::daemon {

// A connected socket whose calls block for a few seconds at most. Failures are thrown as Failure, naming the peer.
class ClientSocket {
 public:
  // `type` is SOCK_STREAM or SOCK_DGRAM. Tries each address of `host`; with no port, that is a Unix socket's path.
  ClientSocket(const std::string& host, std::optional<std::uint16_t> port, int type = SOCK_STREAM);

  // Does not throw: the network reports the fate of one datagram when the next is sent, and may well recover.
  [[nodiscard]] std::error_code send(std::string_view bytes) const;

  // `count` bytes, or fewer if the peer closes first.
  [[nodiscard]] std::string receive(std::size_t count) const;

  [[nodiscard]] const std::string& peer() const { return peer_; }

 private:
  [[noreturn]] void fail(std::string_view action) const;

  std::string peer_;
  Descriptor socket_;
};

}  // namespace pinbad::daemon
