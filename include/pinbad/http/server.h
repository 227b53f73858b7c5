#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pinbad/base/log.h"
#include "pinbad/catalog/catalog.h"
#include "pinbad/export/options.h"

namespace pinbad::exporter {

struct Page {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

struct Route {
  std::string path;
  std::function<Page()> render;
  bool slow = false;  // Slow pages take turns on a thread of their own, so that the others always answer at once.
};

// Answers one GET or HEAD on each connection. When connections, their memory or the process's descriptors run out it
// closes the oldest connection, so clients that only sit there cannot keep a scraper out.
// Thread-safe, except that start() and stop() belong to the owner's thread.
class HttpServer {
 public:
  [[nodiscard]] static std::expected<std::unique_ptr<HttpServer>, std::string> listen(const HttpOptions& options,
                                                                                      const Clock& clock,
                                                                                      const Log& log);
  virtual ~HttpServer() = default;  // Stops.

  virtual void start(std::vector<Route> routes) = 0;
  virtual void stop() = 0;

  [[nodiscard]] virtual std::vector<std::string> endpoints() const = 0;
  [[nodiscard]] virtual std::vector<catalog::Statistic> statistics() const = 0;
};

}  // namespace pinbad::exporter
