#include "ingest/names/namer.h"

#include "ingest/names/path.h"

namespace pinbad::ingest {

std::string_view Namer::name_with_uri(const DecodedRequest& decoded) {
  const std::uint32_t status = decoded.request.numbers.status;
  const std::string_view route = decoded.request.script_name;
  tidy_path(decoded.uri, path_);
  const RouteMemory::Target target{decoded.request.server_name, decoded.method, path_};

  // An error page may have a route of its own, so only successes teach.
  const auto lock = site_.is_shared ? std::unique_lock(site_.mutex) : std::unique_lock<std::mutex>();
  const bool has_failed = status >= 400 || (status == 0 && route.empty());
  if (!has_failed) site_.routes.learn(target, route);
  if (!route.empty()) return rewriter_.rewrite(route);
  if (has_failed) {
    name_ = site_.routes.recall(target);
    if (!name_.empty()) return rewriter_.rewrite(name_);
  }

  // The user's rules come before folding, so that they match the same whatever has been learnt.
  const std::string_view path = rewriter_.rewrite(path_);
  if (status < 300 || status == 304 || status >= 500) return site_.tree.name_served(path, name_);
  if (site_.tree.name_turned_away(path, name_)) return name_;
  return status < 400 ? "(redirected)" : "(refused)";
}

}  // namespace pinbad::ingest
