#include "ingest/access_log/route.h"

#include <absl/strings/ascii.h>

#include "ingest/access_log/scan.h"

namespace pinbad::ingest {
namespace {

bool is_uuid(std::string_view segment) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(segment, kShape,
                            [](char c, char shape) { return shape == 'x' ? absl::ascii_isxdigit(c) : c == shape; });
}

std::string_view path_of(std::string_view uri) {
  for (const char end : {'?', '#'}) uri = uri.substr(0, uri.find(end));
  if (const std::size_t slash = uri.find('/');
      slash > 0 && slash != std::string_view::npos && uri.substr(slash - 1).starts_with("://")) {
    uri.remove_prefix(std::min(uri.find('/', slash + 2), uri.size()));
  }
  return uri.empty() ? "/" : uri;
}

}  // namespace

std::string_view route_of(std::string_view uri, bool not_found, std::string& storage) {
  if (not_found) return "(not found)";
  if (uri.empty()) return "(bad request)";
  const std::string_view path = path_of(uri);
  storage.clear();
  const char* copied = path.begin();  // `storage` stands for all before this.
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view segment = take_until(rest, '/');
    if (!is_digits(segment) && !is_uuid(segment)) continue;
    storage.append(copied, segment.begin() - copied).append("{id}");
    copied = segment.end();
  }
  return storage.empty() ? path : storage.append(copied, path.end() - copied);
}

}  // namespace pinbad::ingest
