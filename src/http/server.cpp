#include "export/http_server.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <thread>
#include <tuple>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_static_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <fmt/core.h>

#include "export/gzip.h"
#include "pinbad/base/socket.h"
#include "pinbad/base/text.h"

namespace pinbad::exporter {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::size_t kRequestBytesMax = 16 * 1024;
constexpr std::size_t kCompressFromBytes = 1024;
constexpr auto kAcceptPause = std::chrono::milliseconds(100);

// What a request asks of its response.
struct Manner {
  bool head_only = false;
  bool accepts_gzip = false;
};

bool accepts_gzip(const http::request<http::empty_body>& request) {
  for (const auto& [coding, parameters] : http::ext_list(request[http::field::accept_encoding])) {
    if (!equals_ignoring_case(coding, "gzip")) continue;
    return std::none_of(parameters.begin(), parameters.end(), [](const auto& parameter) {
      return parameter.first == "q" && parameter.second.find_first_not_of("0.") == std::string_view::npos;
    });
  }
  return false;
}

std::string serialize(Page page, Manner manner) {
  const bool compress = manner.accepts_gzip && page.body.size() >= kCompressFromBytes;
  if (compress) page.body = gzip(page.body);
  return fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}"
      "Allow: GET, HEAD\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n{}",
      page.status, std::string_view(http::obsolete_reason(http::int_to_status(page.status))), page.content_type,
      page.body.size(), compress ? "Content-Encoding: gzip\r\n" : "",
      manner.head_only ? std::string_view() : page.body);
}

std::string respond(const Route& route, Manner manner) {
  try {
    return serialize(route.render(), manner);
  } catch (const std::exception& error) {
    return serialize({.status = 500, .body = fmt::format("{}\n", error.what())}, manner);
  }
}

// Belongs to the I/O thread.
struct Connection {
  explicit Connection(tcp::socket accepted) : socket(std::move(accepted)), timer(socket.get_executor()) {}

  tcp::socket socket;
  asio::steady_timer timer;
  boost::beast::flat_static_buffer<kRequestBytesMax> input;
  http::request_parser<http::empty_body> parser;
  std::string output;
};

using ConnectionRef = std::shared_ptr<Connection>;

class BeastServer final : public HttpServer {
 public:
  BeastServer(HttpOptions options, const Clock& clock, Log log)
      : options_(std::move(options)), clock_(clock), log_(std::move(log)) {}
  ~BeastServer() override { stop(); }  // NOLINT(bugprone-exception-escape): cancelling a timer cannot fail.

  std::expected<void, std::string> bind() {
    auto opened = listen_tcp(options_.address, options_.port, {"HTTP", "http_address", "http_port"});
    if (!opened) return std::unexpected(opened.error());
    for (auto& [socket, address] : *opened) {
      const tcp protocol = address.family() == AF_INET6 ? tcp::v6() : tcp::v4();
      listeners_.push_back({tcp::acceptor(io_, protocol, socket.release()), asio::steady_timer(io_)});
      endpoints_.push_back(address.name());
    }
    if (listeners_.empty()) return std::unexpected("http_port is set, but there is no address: set http_address");
    return {};
  }

  void start(std::vector<Route> routes) override {
    routes_ = std::move(routes);
    for (Listener& listener : listeners_) accept(listener);
    io_thread_ = std::thread([this] { io_.run(); });
    slow_thread_ = std::thread([this] {
      const auto stay = asio::make_work_guard(slow_work_);
      slow_work_.run();
    });
  }

  void stop() override {
    io_.stop();
    slow_work_.stop();
    if (io_thread_.joinable()) io_thread_.join();
    if (slow_thread_.joinable()) slow_thread_.join();
    while (!connections_.empty()) close(connections_.front());
    listeners_.clear();
  }

  std::vector<std::string> endpoints() const override { return endpoints_; }

  std::vector<catalog::Statistic> statistics() const override {
    constexpr std::string_view kRefused = "HTTP connections that were refused or cut short.";
    return {
        {"http_requests", "", "Well-formed HTTP requests.", true, requests_},
        {"http_connections_refused", "malformed", kRefused, true, malformed_},
        {"http_connections_refused", "timeout", kRefused, true, timed_out_},
        {"http_connections_refused", "crowded_out", kRefused, true, crowded_out_},
    };
  }

 private:
  struct Listener {
    tcp::acceptor acceptor;
    asio::steady_timer pause;
  };

  void accept(Listener& listener) {
    listener.acceptor.async_accept([this, &listener](error_code error, tcp::socket socket) {
      if (error) return is_failed_arrival(error.value()) ? accept(listener) : recover(listener, error);
      if (connections_.size() >= options_.connections_max) crowd_out(connections_.front());
      read(connections_.emplace_back(std::make_shared<Connection>(std::move(socket))));
      accept(listener);
    });
  }

  // Out of descriptors, most likely. The pause lets a connection that has just got the last one be served.
  void recover(Listener& listener, error_code error) {
    if (throttle_.admit(clock_.now())) log_.warning("cannot accept an HTTP connection: " + error.message());
    listener.pause.expires_after(kAcceptPause);
    listener.pause.async_wait([this, &listener](error_code) {
      while (connections_.size() > 1) crowd_out(connections_.front());
      accept(listener);
    });
  }

  void read(const ConnectionRef& connection) {
    limit_time(connection);
    connection->parser.header_limit(kRequestBytesMax);
    http::async_read_header(connection->socket, connection->input, connection->parser,
                            [this, connection](error_code error, std::size_t) {
                              if (!connection->socket.is_open()) return;
                              if (error) return reject(connection, error);
                              dispatch(connection);
                            });
  }

  void reject(const ConnectionRef& connection, error_code error) {
    if (!connection->parser.got_some()) return close(connection);
    ++malformed_;
    const bool too_large = error == http::error::header_limit || error == http::error::buffer_overflow;
    const Page page = too_large
                          ? Page{.status = 431, .body = fmt::format("a request may have {} bytes\n", kRequestBytesMax)}
                          : Page{.status = 400, .body = fmt::format("not an HTTP request: {}\n", error.message())};
    write(connection, serialize(page, {}));
  }

  void dispatch(const ConnectionRef& connection) {
    ++requests_;
    const auto& request = connection->parser.get();
    const Manner manner{request.method() == http::verb::head, accepts_gzip(request)};
    if (request.method() != http::verb::get && !manner.head_only) {
      return write(connection, serialize({.status = 405, .body = "only GET and HEAD are served\n"}, manner));
    }
    const std::string_view target = request.target();
    const auto route = std::ranges::find(routes_, target.substr(0, target.find('?')), &Route::path);
    if (route == routes_.end()) return write(connection, serialize(not_found(), manner));
    if (!route->slow) return write(connection, respond(*route, manner));

    limit_time(connection);
    // The reference is weak, so that nothing is rendered or kept for a connection that has been closed meanwhile.
    asio::post(slow_work_, [this, route, manner, weak = std::weak_ptr(connection)] {
      if (weak.expired()) return;
      asio::post(io_, [this, weak, response = respond(*route, manner)]() mutable {
        if (const ConnectionRef waiting = weak.lock(); waiting && waiting->socket.is_open()) {
          write(waiting, std::move(response));
        }
      });
    });
  }

  [[nodiscard]] Page not_found() const {
    Page page{.status = 404, .body = "no such page; there are:\n"};
    for (const Route& route : routes_) page.body += route.path + "\n";
    return page;
  }

  void write(const ConnectionRef& connection, std::string response) {
    make_room(response.size());
    connection->output = std::move(response);
    limit_time(connection);
    asio::async_write(connection->socket, asio::buffer(connection->output),
                      [this, connection](error_code error, std::size_t) {
                        std::string().swap(connection->output);
                        if (!error) std::ignore = connection->socket.shutdown(tcp::socket::shutdown_send, error);
                        if (error) return close(connection);
                        drain(connection);
                      });
  }

  void make_room(std::size_t wanted) {
    std::size_t held = 0;
    for (const ConnectionRef& connection : connections_) held += connection->output.size();
    while (held > 0 && held + wanted > options_.response_memory) {
      const ConnectionRef oldest =
          *std::ranges::find_if(connections_, [](auto& each) { return !each->output.empty(); });
      held -= oldest->output.size();
      crowd_out(oldest);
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
    connections_.remove(ConnectionRef(connection));  // A copy, since `connection` may be the list's own.
  }

  const HttpOptions options_;
  const Clock& clock_;
  const Log log_;
  std::vector<Route> routes_;
  std::vector<std::string> endpoints_;

  asio::io_context io_{1};
  asio::io_context slow_work_{1};
  std::thread io_thread_;
  std::thread slow_thread_;

  // The I/O thread's.
  std::list<Listener> listeners_;
  std::list<ConnectionRef> connections_;  // Oldest first.
  LogThrottle throttle_;

  std::atomic<std::uint64_t> requests_ = 0;
  std::atomic<std::uint64_t> malformed_ = 0;
  std::atomic<std::uint64_t> timed_out_ = 0;
  std::atomic<std::uint64_t> crowded_out_ = 0;
};

}  // namespace

std::expected<std::unique_ptr<HttpServer>, std::string> HttpServer::listen(const HttpOptions& options,
                                                                           const Clock& clock, const Log& log) {
  auto server = std::make_unique<BeastServer>(options, clock, log);
  if (auto bound = server->bind(); !bound) return std::unexpected(std::move(bound).error());
  return server;
}

}  // namespace pinbad::exporter
