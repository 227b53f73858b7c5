#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pinbad/base/socket.h"

namespace pinbad::http {

struct Request {
  std::string method;
  std::string path;                                         // Without the query.
  std::map<std::string, std::string, std::less<>> headers;  // By lower-case name. Repeated ones are joined by commas.
  std::string body;
  SocketAddress peer;
  bool over_tls = false;
  std::stop_token abandoned;  // Stops when the connection closes, and nobody waits for the response any more.

  // Empty if there is none. Requires a lower-case name.
  [[nodiscard]] std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

using Header = std::pair<std::string_view, std::string_view>;  // Constants, so that none can hold a client's text.

// The server compresses the body if the client accepts that, and leaves it out for HEAD.
struct Response {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::vector<Header> headers;
};

}  // namespace pinbad::http
