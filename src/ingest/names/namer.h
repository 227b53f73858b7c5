#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "ingest/decoder.h"
#include "ingest/names/path_tree.h"
#include "ingest/names/rewriter.h"
#include "ingest/names/route_memory.h"

namespace pinbad::ingest {

// What has been learnt of the site's paths. All shards share it, so that a page has one name whichever gets it.
struct SitePaths {
  bool is_shared = true;  // Otherwise there is just one shard, which needs no lock.
  std::mutex mutex;       // Guards the rest.
  RouteMemory routes;
  PathTree tree;
};

// Gives each request its script_name: the one place where that happens, for all protocols. Each shard has one.
// Not thread-safe.
class Namer {
 public:
  Namer(SitePaths& site, std::vector<RewriteRule> rules) : site_(site), rewriter_(std::move(rules)) {}

  void set_rules(std::vector<RewriteRule> rules) { rewriter_ = Rewriter(std::move(rules)); }

  // Valid until the next call, and while `decoded` is. Takes no lock for a request without a URI.
  [[nodiscard]] std::string_view name_of(const DecodedRequest& decoded) {
    return decoded.uri.empty() ? rewriter_.rewrite(decoded.request.script_name) : name_with_uri(decoded);
  }

 private:
  [[nodiscard]] std::string_view name_with_uri(const DecodedRequest& decoded);

  SitePaths& site_;
  Rewriter rewriter_;
  std::string path_;
  std::string name_;
};

}  // namespace pinbad::ingest
