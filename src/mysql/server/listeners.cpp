#include "mysql/server/listeners.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include <fmt/format.h>

namespace pinbad::mysql {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

std::string describe_errno(int error) { return std::generic_category().message(error); }

std::expected<ListeningSocket, std::string> open_unix_listener(const std::string& path) {
  const auto refuse = [&](std::string_view cause) {
    return std::unexpected(fmt::format("cannot listen for SQL on the socket '{}': {}", path, cause));
  };
  sockaddr_un local{.sun_family = AF_UNIX};
  const auto* address = reinterpret_cast<const sockaddr*>(&local);
  if (path.size() >= sizeof local.sun_path) {
    return refuse(fmt::format("the path is longer than {} bytes", sizeof local.sun_path - 1));
  }
  path.copy(local.sun_path, path.size());

  if (struct stat status{}; lstat(path.c_str(), &status) == 0) {
    if (!S_ISSOCK(status.st_mode)) return refuse("a file that is not a socket has that name");
    const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
    if (connect(probe.get(), address, sizeof local) == 0 || errno == EAGAIN) {
      return refuse("it is in use; stop what listens there, or choose another --socket");
    }
    if (errno != ECONNREFUSED || unlink(path.c_str()) != 0) return refuse(describe_errno(errno));
  }

  // Open to all, as mysqld's is: accounts decide who gets in.
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (!socket || bind(socket.get(), address, sizeof local) != 0 || chmod(path.c_str(), 0666) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    return refuse(describe_errno(errno));
  }
  return ListeningSocket{std::move(socket), path};
}

}  // namespace

std::expected<std::vector<ListeningSocket>, std::string> open_listeners(const ServerOptions& options) {
  auto listeners = listen_tcp(options.bind_address, options.port, {"SQL", "--bind-address", "--port"});
  if (!listeners) return listeners;
  if (!options.socket.empty()) {
    auto listener = open_unix_listener(options.socket);
    if (!listener) return std::unexpected(listener.error());
    listeners->push_back(std::move(*listener));
  }
  if (listeners->empty()) return std::unexpected("no client could connect: give a --bind-address or a --socket");
  return listeners;
}

}  // namespace pinbad::mysql
