#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/address.h"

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

}  // namespace pinbad::ingest
