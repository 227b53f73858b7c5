#include "ingest/names/path_tree.h"

#include <algorithm>
#include <array>

#include "ingest/names/path.h"
#include "ingest/scan.h"
#include "pinbad/base/memory.h"

namespace pinbad::ingest {
namespace {

constexpr std::uint32_t kProvingHits = 10;  // A value that has come this often is no accident.

// With Node::weight(), a place folds at 50 slugs that came seldom, 150 that came often, 150 rare words or 600 usual
// ones.
constexpr std::uint32_t kCrowdingMax = 600;
constexpr std::uint32_t kNamedMax = 600;  // In one place.

// A place with at most this many values is a fixed set of pages, once new ones have stopped coming.
constexpr std::size_t kFixedSetMax = 300;
constexpr std::size_t kValuesMax = 2048;  // That a folded place counts, to see which come again.

constexpr std::size_t kDepthMax = 16;  // The rest of a deeper path is one value.
constexpr std::size_t kTreeBytesMax = 16 * kMiB;

constexpr std::size_t kTrustedStrays = 30;  // So many get a name at once; then only those that prove themselves.
constexpr std::size_t kNamedStraysMax = 130;
constexpr std::size_t kStraysMax = 4096;

bool looks_variable(std::string_view value) {
  if (value.size() > 32) return true;
  // What a byte adds to the three counts, each of which has a byte of the sum.
  static constexpr std::uint32_t kDigit = 1;
  static constexpr std::uint32_t kSeparator = 1U << 8U;
  static constexpr std::uint32_t kCapital = 1U << 16U;
  static constexpr auto kCounts = [] {
    std::array<std::uint32_t, 256> counts{};
    std::fill_n(&counts['0'], 10, kDigit);
    std::fill_n(&counts['A'], 26, kCapital);
    counts['-'] = counts['_'] = counts['+'] = counts['%'] = kSeparator;
    return counts;
  }();
  std::uint32_t sum = 0;
  for (const char c : value) sum += kCounts[static_cast<unsigned char>(c)];
  const std::uint32_t digits = sum % kSeparator;
  return sum % kCapital >= 2 * kSeparator || digits >= 4 || (digits > 0 && sum >= kCapital);
}

// Such a value always has its name.
bool is_fixed(std::string_view value) {
  return value.empty() || (take_prefix(value, kPlaceholder) && value == extension_of(value));
}

std::string placeholder_for(std::string_view value) { return std::string(kPlaceholder).append(extension_of(value)); }

// Calls visit(value) for each segment until it returns false, and appends the slashes between them to `name`.
bool for_each_value(std::string_view path, std::string& name, auto visit) {
  name.clear();
  if (take_prefix(path, "/")) name += '/';
  for (std::size_t depth = 1;; ++depth, name += '/') {
    const std::string_view value = depth < kDepthMax ? path.substr(0, path.find('/')) : path;
    if (!visit(value)) return false;
    if (value.size() == path.size()) return true;
    path.remove_prefix(value.size() + 1);
  }
}

}  // namespace

std::uint32_t PathTree::Node::weight() const {
  if (hits < kProvingHits) return looks_variable ? 12 : 4;
  return looks_variable ? 4 : 1;
}

std::string_view PathTree::name_served(std::string_view path, std::string& name) {
  // Once a page's last value is proven, so are those before it, and nothing changes but their hits.
  if (const auto page = named_pages_.find(path); page != named_pages_.end() && page->second->hits >= kProvingHits) {
    for (Node* node = page->second; node != nullptr; node = node->place) ++node->hits;
    return path;
  }
  if (bytes_ > kTreeBytesMax) {
    named_pages_.clear();
    bytes_ = forget_rare_values(root_);
  }
  if (bytes_ > kTreeBytesMax) {
    root_ = {};
    bytes_ = 0;
  }
  Node* node = &root_;
  ++root_.hits;
  for_each_value(path, name, [&](std::string_view value) {
    node = &enter(*node, value, name);
    return true;
  });
  node->is_page = true;
  if (name == path && named_pages_.try_emplace(path, node).second) bytes_ += sizeof(Node) + path.size();
  return name;
}

// Counts a hit of `value`, appends what it is called to `name`, and gives the node that the path goes on from.
PathTree::Node& PathTree::enter(Node& place, std::string_view value, std::string& name) {
  const auto found = place.values.find(value);
  if (found == place.values.end() && place.is_folded && place.values_seen > kFixedSetMax && looks_variable(value)) {
    return enter(place, placeholder_for(value), name);  // It could never earn a name, so it need not be counted.
  }
  Node& node = found != place.values.end() ? *found->second : add_value(place, value);
  const std::uint32_t old_weight = node.weight();
  ++node.hits;
  if (node.hits == kProvingHits && !is_fixed(value)) place.crowding -= old_weight - node.weight();

  if (!node.is_named && node.hits >= kProvingHits && place.named_count < kNamedMax) {
    const bool is_fixed_set =
        place.values_seen <= kFixedSetMax && place.hits - place.hits_at_last_new_value > 4 * place.values_seen;
    node.is_named = !node.looks_variable || is_fixed_set;
    place.named_count += node.is_named ? 1 : 0;
  }
  if (!node.is_named) return enter(place, placeholder_for(value), name);
  name += value;
  return node;
}

PathTree::Node& PathTree::add_value(Node& place, std::string_view value) {
  auto node = std::make_unique<Node>(
      Node{.place = &place, .is_named = is_fixed(value), .looks_variable = looks_variable(value)});
  if (!node->is_named) {
    ++place.values_seen;
    place.hits_at_last_new_value = place.hits;
    place.crowding += node->weight();
    if (!place.is_folded && place.crowding > kCrowdingMax) fold(place);
    node->is_named = !place.is_folded;
    place.named_count += node->is_named ? 1 : 0;
    if (place.values.size() >= kValuesMax)
      absl::erase_if(place.values, [](auto& each) { return !each.second->is_named; });
  }
  bytes_ += 2 * sizeof(Node) + value.size();
  return *place.values.emplace(value, std::move(node)).first->second;
}

// The slugs that had names lose them, so that a page's trouble is not spread over many. One that has much of the
// place's traffic is a page of its own.
void PathTree::fold(Node& place) {
  constexpr std::uint64_t kShareKept = 20;
  place.is_folded = true;
  named_pages_.clear();
  for (auto& [value, node] : place.values) {
    if (!node->looks_variable || (node->hits >= kProvingHits && node->hits * kShareKept >= place.hits)) continue;
    *node = {.place = &place, .hits = node->hits, .looks_variable = true};
    --place.named_count;
  }
}

// Gives twice the bytes of what is left, so that a tree that stays over half full is started anew.
std::size_t PathTree::forget_rare_values(Node& place) {
  std::size_t bytes = 0;
  absl::erase_if(place.values, [&](auto& each) {
    auto& [value, node] = each;
    if (node->hits >= kProvingHits && node->is_named) {
      bytes += 2 * (2 * sizeof(Node) + value.size()) + forget_rare_values(*node);
      return false;
    }
    if (node->is_named && !is_fixed(value)) {
      --place.named_count;
      place.crowding -= node->weight();
    }
    return true;
  });
  place.values.rehash(0);
  return bytes;
}

bool PathTree::name_turned_away(std::string_view path, std::string& name) {
  const Node* node = &root_;
  const auto follow = [&](std::string_view value) {
    const auto found = node->values.find(value);
    if (found == node->values.end() || !found->second->is_named) return false;
    node = found->second.get();
    name += value;
    return true;
  };
  const bool is_known = for_each_value(path, name, [&](std::string_view value) {
    return follow(value) || (node->is_folded && follow(placeholder_for(value)));
  });
  if (is_known && node->is_page) return true;
  name = path;
  return admit_stray(path);
}

bool PathTree::admit_stray(std::string_view path) {
  if (strays_.size() >= kStraysMax) absl::erase_if(strays_, [](auto& each) { return !each.second.is_named; });
  Stray& stray = strays_[path];
  if (stray.is_named) return true;
  stray.is_named = named_strays_ < (++stray.hits < kProvingHits ? kTrustedStrays : kNamedStraysMax);
  named_strays_ += stray.is_named ? 1 : 0;
  return stray.is_named;
}

}  // namespace pinbad::ingest
