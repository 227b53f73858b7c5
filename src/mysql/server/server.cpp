#include "pinbad/mysql/server.h"

#include <unistd.h>

#include <exception>
#include <utility>

#include <fmt/format.h>

#include "mysql/protocol/shared_state.h"
#include "mysql/server/event_loop.h"
#include "mysql/server/listeners.h"

namespace pinbad::mysql {

class Server::Impl {
 public:
  Impl(const ServerOptions& server_options, Security security, const Clock& clock, Log log)
      : options(server_options), shared(options.limits, std::move(security), clock, std::move(log)) {}

  ServerOptions options;  // With the port and the limits that are in force.
  SharedState shared;
  std::vector<std::string> endpoints;
  std::unique_ptr<EventLoop> loop;
  bool running = false;
  bool has_socket_file = false;
};

std::expected<std::unique_ptr<Server>, std::string> Server::listen(const ServerOptions& options, Security security,
                                                                   const Clock& clock, Log log) {
  auto listeners = open_listeners(options, /*loopback_only=*/!security.accounts->any_has_password());
  if (!listeners) return std::unexpected(listeners.error());

  ServerOptions in_force = options;
  in_force.port = listeners->front().port;
  in_force.limits.max_connections = make_room_for_connections(options.limits.max_connections);
  if (in_force.limits.max_connections < options.limits.max_connections) {
    log.warning(fmt::format("max_connections is {}, not {}, to fit the limit on open files (ulimit -n, LimitNOFILE=)",
                            in_force.limits.max_connections, options.limits.max_connections));
  }

  std::unique_ptr<Server> server(
      new Server(std::make_unique<Impl>(in_force, std::move(security), clock, std::move(log))));
  Impl& impl = *server->impl_;
  impl.has_socket_file = !options.socket.empty();
  for (const Listener& listener : *listeners) impl.endpoints.push_back(listener.name);
  try {
    impl.loop = EventLoop::create(std::move(*listeners), impl.shared);
  } catch (const std::exception& error) {
    return std::unexpected(fmt::format("cannot listen for SQL: {}", error.what()));
  }
  return server;
}

Server::Server(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Server::~Server() { stop(); }

void Server::start(sql::Engine& engine) {
  impl_->loop->start(engine);
  impl_->running = true;
}

void Server::stop() {
  // While we still listen, no successor can have put its own socket there.
  if (std::exchange(impl_->has_socket_file, false)) unlink(impl_->options.socket.c_str());
  if (std::exchange(impl_->running, false)) impl_->loop->stop();
}

void Server::set_security(Security security) { impl_->shared.set_security(std::move(security)); }

std::uint16_t Server::port() const { return impl_->options.port; }

std::vector<std::string> Server::endpoints() const { return impl_->endpoints; }

std::vector<sql::NamedValue> Server::status() const {
  std::vector<sql::NamedValue> rows = impl_->shared.status();
  rows.push_back({"Threadpool_threads", static_cast<std::int64_t>(impl_->loop->worker_count())});
  return rows;
}

std::vector<sql::NamedValue> Server::variables() const {
  std::vector<sql::NamedValue> rows = impl_->shared.variables();
  rows.push_back({"bind_address", impl_->options.bind_address});
  rows.push_back({"port", std::int64_t{port()}});
  rows.push_back({"socket", impl_->options.socket});
  return rows;
}

}  // namespace pinbad::mysql
