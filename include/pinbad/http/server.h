#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pinbad/base/listening_socket.h"
#include "pinbad/base/log.h"
#include "pinbad/base/memory.h"
#include "pinbad/base/statistic.h"

namespace pinbad::http {

struct ServerOptions {
  std::uint16_t port = 0;
  std::string address = "127.0.0.1";            // Names or addresses with commas between, or "*".
  Duration timeout = std::chrono::seconds(10);  // To send a request, and again to read the response.

  // Past either, the oldest connections are closed.
  std::size_t connections_max = 32;
  std::size_t response_memory = 16 * kMiB;
};

struct Request {
  std::string method;
  std::string path;  // Without the query.
  bool accepts_gzip = false;
};

// The server compresses the body if the client accepts that, and leaves it out for HEAD.
struct Response {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

struct Route {
  std::string path;
  std::function<Response(const Request&)> respond;  // What it throws becomes status 500.
  bool slow = false;  // Slow routes take turns on a thread of their own, so that the others always answer at once.
};

// Answers one GET or HEAD on each connection. When connections, their memory or the process's descriptors run out it
// closes the oldest connection, so clients that only sit there cannot keep others out.
// Thread-safe, except that start() and stop() belong to the owner's thread. It is abstract only to keep Beast out of
// this header.
class Server {
 public:
  // Binds, but serves nobody until start(). The error names the cause, and the setting of `role` that would fix it.
  [[nodiscard]] static std::expected<std::unique_ptr<Server>, std::string> listen(const ServerOptions& options,
                                                                                  const ListenerRole& role,
                                                                                  const Clock& clock, const Log& log);
  virtual ~Server() = default;  // Stops.

  virtual void start(std::vector<Route> routes) = 0;
  virtual void stop() = 0;

  [[nodiscard]] virtual std::vector<std::string> endpoints() const = 0;
  [[nodiscard]] virtual std::vector<Statistic> statistics() const = 0;
};

}  // namespace pinbad::http
