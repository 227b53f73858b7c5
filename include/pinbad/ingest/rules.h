#pragma once

#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/address.h"

namespace re2 {
class RE2;
}

namespace pinbad::ingest {

// The sources that may send.
class AllowList {
 public:
  // Loopback, link-local and private ranges, and the shared range that overlay networks use.
  static constexpr std::string_view kDefault = "private";

  // A comma-separated list of addresses, networks (10.0.0.0/8, fd00::/8), "private" and "all".
  [[nodiscard]] static std::expected<AllowList, std::string> parse(std::string_view text);

  [[nodiscard]] bool allows(const Address& address) const;

 private:
  struct Network {
    Address address;
    unsigned prefix_bits;
  };
  std::vector<Network> networks_;
};

// Replaces every match of an RE2 pattern in a script name. \1 to \9 in the replacement stand for groups.
class RewriteRule {
 public:
  // "PATTERN -> REPLACEMENT", such as "/[0-9]+ -> /{id}". The replacement may be empty.
  [[nodiscard]] static std::expected<RewriteRule, std::string> parse(std::string_view text);

  void apply(std::string& name) const;

 private:
  std::shared_ptr<const re2::RE2> pattern_;
  std::string replacement_;
};

// What a reload may change.
struct Rules {
  AllowList allow = *AllowList::parse(AllowList::kDefault);
  std::vector<RewriteRule> rewrites;  // All apply, in order.
};

}  // namespace pinbad::ingest
