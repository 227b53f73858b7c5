#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ingest/names/text_map.h"

namespace pinbad::ingest {

// Keeps the names of pages few, whatever paths visitors ask for. It learns the site's paths as a tree, in which each
// node is a *place* that the next segment fills with a *value*. A place that keeps getting new values, as /blog/ does,
// *folds*: from then on they are all kPlaceholder, but for those that prove to be pages by coming again and again.
// Its memory is bounded. Not thread-safe.
class PathTree {
 public:
  // The name of a path that was served, or that failed: `path` itself, or what it has written to `name`. `path` is
  // from tidy_path().
  [[nodiscard]] std::string_view name_served(std::string_view path, std::string& name);

  // Writes to `name` that of a path that was redirected or refused, as those of a scan are. If it was never served, it
  // may get no name of its own: then the result is false.
  [[nodiscard]] bool name_turned_away(std::string_view path, std::string& name);

 private:
  struct Node {
    // As a value.
    Node* place = nullptr;
    std::uint64_t hits = 0;
    bool is_named = false;
    bool is_page = false;         // A path that ends here has been served.
    bool looks_variable = false;  // As a slug or a code does, and a word does not.

    // As a place.
    bool is_folded = false;
    std::uint32_t named_count = 0;
    std::uint32_t crowding = 0;  // The weights of its values, until it folds.
    std::uint64_t values_seen = 0;
    std::uint64_t hits_at_last_new_value = 0;
    TextMap<std::unique_ptr<Node>> values;

    [[nodiscard]] std::uint32_t weight() const;
  };

  Node& enter(Node& place, std::string_view value, std::string& name);
  Node& add_value(Node& place, std::string_view value);
  void fold(Node& place);
  static std::size_t forget_rare_values(Node& place);
  [[nodiscard]] bool admit_stray(std::string_view path);

  struct Stray {
    std::uint32_t hits = 0;
    bool is_named = false;
  };

  Node root_;
  std::size_t bytes_ = 0;       // Of the nodes and the named pages; at least what they take.
  TextMap<Node*> named_pages_;  // A cache of the paths that are their own names, each with its last node.
  TextMap<Stray> strays_;       // Paths that have only been turned away.
  std::size_t named_strays_ = 0;
};

}  // namespace pinbad::ingest
