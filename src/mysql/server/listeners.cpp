#include "mysql/server/listeners.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "pinbad/base/socket.h"
#include "pinbad/base/text.h"

namespace pinbad::mysql {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr std::size_t kFilesForOtherUses = 128;

std::string describe_errno(int error) { return std::generic_category().message(error); }

// One that does not resolve is left for listen_tcp() to report.
bool is_exposed(std::string_view name) {
  const auto addresses = resolve(trim(name), 0);
  return addresses && !std::ranges::all_of(*addresses, &SocketAddress::is_loopback);
}

std::expected<std::vector<Listener>, std::string> open_tcp_listeners(const ServerOptions& options, bool loopback_only) {
  for (const std::string_view name : split(options.bind_address, ',')) {
    if (!loopback_only || !is_exposed(name)) continue;
    return std::unexpected(
        fmt::format("bind-address '{}' can be reached from other machines, so it needs an account with a "
                    "password: set MYSQL_ROOT_PASSWORD, or define one in the config file",
                    trim(name)));
  }
  auto opened = listen_tcp(options.bind_address, options.port, {"SQL", "--bind-address", "--port"});
  if (!opened) return std::unexpected(opened.error());
  std::vector<Listener> listeners;
  for (auto& [socket, address] : *opened) listeners.push_back({std::move(socket), address.name(), address.port()});
  return listeners;
}

std::expected<Listener, std::string> open_unix_listener(const std::string& path) {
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
  return Listener{std::move(socket), path};
}

Peer unix_peer(const Descriptor& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  const bool is_root =
      getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 && credentials.uid == 0;
  return {.address = "localhost", .origin = is_root ? Origin::system_root : Origin::local};
}

}  // namespace

std::expected<std::vector<Listener>, std::string> open_listeners(const ServerOptions& options, bool loopback_only) {
  auto listeners = open_tcp_listeners(options, loopback_only);
  if (!listeners) return listeners;
  if (!options.socket.empty()) {
    auto listener = open_unix_listener(options.socket);
    if (!listener) return std::unexpected(listener.error());
    listeners->push_back(std::move(*listener));
  }
  if (listeners->empty()) return std::unexpected("no client could connect: give a --bind-address or a --socket");
  return listeners;
}

std::expected<Accepted, int> accept_client(int listener) {
  SocketAddress address;
  Descriptor socket(accept4(listener, address.get(), &address.size, kSocketFlags));
  if (!socket) return std::unexpected(errno);
  Peer peer = address.family() == AF_UNIX ? unix_peer(socket)
                                          : Peer{.address = address.host(),
                                                 .port = address.port(),
                                                 .origin = address.is_loopback() ? Origin::local : Origin::remote};
  return Accepted{std::move(socket), std::move(peer)};
}

std::size_t make_room_for_connections(std::size_t wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return wanted;
  if (const rlim_t needed = wanted + 2 * kFilesForOtherUses; limit.rlim_cur < needed) {
    const rlimit raised{std::min(needed, limit.rlim_max), limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  }
  return std::min<rlim_t>(wanted, limit.rlim_cur - std::min<rlim_t>(kFilesForOtherUses, limit.rlim_cur / 2));
}

}  // namespace pinbad::mysql
