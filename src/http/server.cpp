#include "pinbad/http/server.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <tuple>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_static_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/core.h>

#include "pinbad/base/acceptor.h"
#include "pinbad/base/text.h"
#include "pinbad/base/thread.h"
#include "pinbad/http/gzip.h"

namespace pinbad::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::size_t kRequestBytesMax = 16 * 1024;
constexpr std::size_t kCompressFromBytes = 1024;

using Message = beast::response<beast::string_body>;

bool accepts_gzip(const beast::request<beast::empty_body>& request) {
  for (const auto& [coding, parameters] : beast::ext_list(request[beast::field::accept_encoding])) {
    if (!equals_ignoring_case(coding, "gzip")) continue;
    return std::none_of(parameters.begin(), parameters.end(), [](const auto& parameter) {
      return parameter.first == "q" && parameter.second.find_first_not_of("0.") == std::string_view::npos;
    });
  }
  return false;
}

Message to_message(Response response, const Request& request) {
  Message message(static_cast<beast::status>(response.status), /*version=*/11, std::move(response.body));
  message.set(beast::field::content_type, response.content_type);
  message.set(beast::field::allow, "GET, HEAD");
  message.set("X-Content-Type-Options", "nosniff");
  message.keep_alive(false);
  if (request.accepts_gzip && message.body().size() >= kCompressFromBytes) {
    message.body() = gzip(message.body());
    message.set(beast::field::content_encoding, "gzip");
  }
  message.prepare_payload();
  if (request.method == "HEAD") std::string().swap(message.body());
  return message;
}

Message respond(const Route& route, const Request& request) {
  try {
    return to_message(route.respond(request), request);
  } catch (const std::exception& error) {
    return to_message({.status = 500, .body = fmt::format("{}\n", error.what())}, request);
  }
}

// Runs `io` on a new thread until that is stopped, even while it has nothing to do.
std::jthread start_running(const char* name, asio::io_context& io) {
  return start_thread(name, [&io](const std::stop_token& stop) {
    const auto stay = asio::make_work_guard(io);
    const std::stop_callback on_stop(stop, [&io] { io.stop(); });
    io.run();
  });
}

// Belongs to the I/O thread.
struct Connection {
  Connection(asio::io_context& io, MemoryBudget& budget) : socket(io), timer(io), lease(budget) {}

  tcp::socket socket;
  asio::steady_timer timer;
  boost::beast::flat_static_buffer<kRequestBytesMax> input;
  beast::request_parser<beast::empty_body> parser;
  Message output;
  MemoryLease lease;  // For `output`, while that is being sent.
};

using ConnectionRef = std::shared_ptr<Connection>;

class BeastServer final : public Server {
 public:
  BeastServer(const ServerOptions& options, std::vector<ListeningSocket> listeners, const Clock& clock, Log log)
      : options_(options), clock_(clock), log_(std::move(log)), response_memory_(options.response_memory) {
    for (ListeningSocket& listener : listeners) {
      acceptors_.emplace_back(io_, std::move(listener.socket), [this](Arrival arrival) { admit(std::move(arrival)); });
      endpoints_.push_back(listener.name);
    }
  }
  ~BeastServer() override { stop(); }  // NOLINT(bugprone-exception-escape): cancelling a timer cannot fail.

  void start(std::vector<Route> routes) override {
    routes_ = std::move(routes);
    io_thread_ = start_running("http", io_);
    slow_thread_ = start_running("http-slow", slow_work_);
  }

  void stop() override {
    io_thread_ = {};
    slow_thread_ = {};
    while (!connections_.empty()) close(connections_.front());
    acceptors_.clear();
  }

  std::vector<std::string> endpoints() const override { return endpoints_; }

  std::vector<Statistic> statistics() const override {
    constexpr std::string_view kRefused = "HTTP connections that were refused or cut short.";
    return {
        {"http_requests", "", "Well-formed HTTP requests.", true, requests_},
        {"http_connections_refused", "malformed", kRefused, true, malformed_},
        {"http_connections_refused", "timeout", kRefused, true, timed_out_},
        {"http_connections_refused", "crowded_out", kRefused, true, crowded_out_},
    };
  }

 private:
  void admit(Arrival arrival) {
    if (!arrival.shortage.empty()) {
      if (throttle_.admit(clock_.now())) log_.warning("cannot accept an HTTP connection: " + arrival.shortage);
      while (connections_.size() > 1) crowd_out(connections_.front());  // The newest may have only just come.
    }
    if (!arrival.socket) return;
    if (connections_.size() >= options_.connections_max) crowd_out(connections_.front());
    const auto connection = std::make_shared<Connection>(io_, response_memory_);
    error_code error;
    const tcp protocol = arrival.peer.family() == AF_INET6 ? tcp::v6() : tcp::v4();
    if (connection->socket.assign(protocol, arrival.socket.get(), error)) return;
    std::ignore = arrival.socket.release();
    read(connections_.emplace_back(connection));
  }

  void read(const ConnectionRef& connection) {
    limit_time(connection);
    connection->parser.header_limit(kRequestBytesMax);
    beast::async_read_header(connection->socket, connection->input, connection->parser,
                             [this, connection](error_code error, std::size_t) {
                               if (!connection->socket.is_open()) return;
                               if (error) return reject(connection, error);
                               dispatch(connection);
                             });
  }

  void reject(const ConnectionRef& connection, error_code error) {
    if (!connection->parser.got_some()) return close(connection);
    ++malformed_;
    const bool too_large = error == beast::error::header_limit || error == beast::error::buffer_overflow;
    Response refusal =
        too_large ? Response{.status = 431, .body = fmt::format("a request may have {} bytes\n", kRequestBytesMax)}
                  : Response{.status = 400, .body = fmt::format("not an HTTP request: {}\n", error.message())};
    write(connection, to_message(std::move(refusal), {}));
  }

  void dispatch(const ConnectionRef& connection) {
    ++requests_;
    const auto& head = connection->parser.get();
    const std::string_view target = head.target();
    const Request request{head.method_string(), std::string(target.substr(0, target.find('?'))), accepts_gzip(head)};
    if (request.method != "GET" && request.method != "HEAD") {
      return write(connection, to_message({.status = 405, .body = "only GET and HEAD are served\n"}, request));
    }
    const auto route = std::ranges::find(routes_, request.path, &Route::path);
    if (route == routes_.end()) return write(connection, to_message(not_found(), request));
    if (!route->slow) return write(connection, respond(*route, request));

    limit_time(connection);
    // The reference is weak, so that nothing is rendered or kept for a connection that has been closed meanwhile.
    asio::post(slow_work_, [this, route, request, weak = std::weak_ptr(connection)] {
      if (weak.expired()) return;
      asio::post(io_, [this, weak, response = respond(*route, request)]() mutable {
        if (const ConnectionRef waiting = weak.lock(); waiting && waiting->socket.is_open()) {
          write(waiting, std::move(response));
        }
      });
    });
  }

  [[nodiscard]] Response not_found() const {
    Response page{.status = 404, .body = "no such page; there are:\n"};
    for (const Route& route : routes_) page.body += route.path + "\n";
    return page;
  }

  void write(const ConnectionRef& connection, Message response) {
    charge(connection->lease, response.body().size());
    connection->output = std::move(response);
    limit_time(connection);
    beast::async_write(connection->socket, connection->output, [this, connection](error_code error, std::size_t) {
      std::string().swap(connection->output.body());
      connection->lease.resize(0);
      if (!error) std::ignore = connection->socket.shutdown(tcp::socket::shutdown_send, error);
      if (error) return close(connection);
      drain(connection);
    });
  }

  // Closes the oldest connections that hold a response until this one fits, or is the only one.
  void charge(MemoryLease& lease, std::size_t bytes) {
    while (!lease.try_resize(bytes)) {
      const auto oldest = std::ranges::find_if(connections_, [](auto& each) { return each->lease.size() > 0; });
      if (oldest == connections_.end()) return lease.resize(bytes);
      crowd_out(*oldest);
    }
  }

  // Closing with input unread would reset the connection, and the client could lose the response.
  void drain(const ConnectionRef& connection) {
    connection->input.clear();
    connection->socket.async_read_some(connection->input.prepare(kRequestBytesMax),
                                       [this, connection](error_code error, std::size_t) {
                                         if (error) return close(connection);
                                         drain(connection);
                                       });
  }

  void limit_time(const ConnectionRef& connection) {
    connection->timer.expires_after(options_.timeout);
    connection->timer.async_wait([this, connection](error_code cancelled) {
      if (cancelled || !connection->socket.is_open()) return;
      ++timed_out_;
      close(connection);
    });
  }

  void crowd_out(const ConnectionRef& connection) {
    ++crowded_out_;
    close(connection);
  }

  void close(const ConnectionRef& connection) {
    error_code ignored;
    std::ignore = connection->socket.close(ignored);
    connection->timer.cancel();
    connection->lease.resize(0);
    connections_.remove(ConnectionRef(connection));  // A copy, since `connection` may be the list's own.
  }

  const ServerOptions options_;
  const Clock& clock_;
  const Log log_;
  MemoryBudget response_memory_;
  std::vector<Route> routes_;
  std::vector<std::string> endpoints_;

  asio::io_context io_{1};
  asio::io_context slow_work_{1};
  std::jthread io_thread_;
  std::jthread slow_thread_;

  // The I/O thread's.
  std::vector<Acceptor> acceptors_;
  std::list<ConnectionRef> connections_;  // Oldest first.
  LogThrottle throttle_;

  std::atomic<std::uint64_t> requests_ = 0;
  std::atomic<std::uint64_t> malformed_ = 0;
  std::atomic<std::uint64_t> timed_out_ = 0;
  std::atomic<std::uint64_t> crowded_out_ = 0;
};

}  // namespace

std::expected<std::unique_ptr<Server>, std::string> Server::listen(const ServerOptions& options,
                                                                   const ListenerRole& role, const Clock& clock,
                                                                   const Log& log) {
  auto listeners = listen_tcp(options.address, options.port, role);
  if (!listeners) return std::unexpected(listeners.error());
  if (listeners->empty()) {
    return std::unexpected(
        fmt::format("{} is set, but there is no address: set {}", role.port_setting, role.address_setting));
  }
  return std::make_unique<BeastServer>(options, std::move(*listeners), clock, log);
}

}  // namespace pinbad::http
