#include "web/page.h"

#include <array>
#include <string_view>

namespace pinbad::web {
namespace {

using namespace std::string_view_literals;

struct File {
  std::string_view path;
  std::string_view text;
};

constexpr std::array kFiles{
#include "page_files.inc"
};

// Only the page's own files may run or load, and no script can turn text into markup.
constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

std::string content_type_of(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

http::Response response_for(const File& file) {
  return {.content_type = content_type_of(file.path),
          .body = std::string(file.text),
          .headers = {{"Content-Security-Policy", kContentSecurityPolicy}, {"Cache-Control", "no-cache"}}};
}

}  // namespace

std::vector<http::Route> page_routes() {
  std::vector<http::Route> routes;
  routes.reserve(kFiles.size());
  for (const File& file : kFiles) {
    routes.push_back({.path = std::string(file.path == "/index.html" ? "/" : file.path),
                      .respond = [&file](const http::Request&) { return response_for(file); }});
  }
  return routes;
}

}  // namespace pinbad::web
