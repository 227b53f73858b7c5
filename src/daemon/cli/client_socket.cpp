#include "daemon/cli/client_socket.h"

#include <sys/time.h>
#include <sys/un.h>

#include <cerrno>

#include <fmt/core.h>

#include "daemon/failure.h"
#include "pinbad/base/socket.h"

namespace pinbad::daemon {

ClientSocket::ClientSocket(const std::string& host, std::uint16_t port, int type) {
  auto addresses = resolve(host, port);
  if (!addresses) throw Failure(fmt::format("cannot resolve {}: {}", host, addresses.error()));
  for (SocketAddress& address : *addresses) {
    peer_ = address.name();
    if (try_connect(address.get(), address.size, type)) return;
  }
  fail("connect to");
}

ClientSocket::ClientSocket(const std::string& unix_path) : peer_(unix_path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  errno = ENAMETOOLONG;
  const bool fits = unix_path.copy(address.sun_path, sizeof address.sun_path - 1) == unix_path.size();
  if (!fits || !try_connect(reinterpret_cast<const sockaddr*>(&address), sizeof address, SOCK_STREAM))
    fail("connect to");
}

bool ClientSocket::try_connect(const sockaddr* address, socklen_t length, int type) {
  socket_ = Descriptor(socket(address->sa_family, type | SOCK_CLOEXEC, 0));
  if (!socket_) return false;
  const timeval timeout{.tv_sec = 5};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket_.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  return connect(socket_.get(), address, length) == 0;
}

std::error_code ClientSocket::send(std::string_view bytes) const {
  return {::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0 ? errno : 0, std::generic_category()};
}

std::string ClientSocket::receive(std::size_t count) const {
  std::string bytes(count, '\0');
  const ssize_t received = recv(socket_.get(), bytes.data(), count, MSG_WAITALL);
  if (received < 0) fail("read from");
  bytes.resize(static_cast<std::size_t>(received));
  return bytes;
}

void ClientSocket::fail(std::string_view action) const {
  const int error = errno == EAGAIN || errno == EINPROGRESS ? ETIMEDOUT : errno;
  throw Failure(fmt::format("cannot {} {}: {}", action, peer_, std::generic_category().message(error)));
}

}  // namespace pinbad::daemon
