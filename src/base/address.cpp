#include "pinbad/base/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

namespace pinbad {

constexpr std::array<std::uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

std::optional<Address> Address::parse(std::string_view text) {
  const std::string terminated(without_brackets(text));
  Address address;
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  if (in_addr ipv4{}; inet_pton(AF_INET, terminated.c_str(), &ipv4) == 1) return of_ipv4(&ipv4);
  return std::nullopt;
}

Address Address::of_ipv4(const void* four_bytes) {
  Address address;
  std::memcpy(std::ranges::copy(kIpv4Prefix, address.bytes.data()).out, four_bytes, 4);
  return address;
}

bool Address::is_ipv4() const { return std::equal(kIpv4Prefix.begin(), kIpv4Prefix.end(), bytes.begin()); }

std::string Address::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_ipv4() ? inet_ntop(AF_INET, &bytes[kIpv4Prefix.size()], text.data(), text.size())
                   : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

bool Address::is_loopback() const {
  return is_ipv4() ? bytes[kIpv4Prefix.size()] == 127 : std::memcmp(bytes.data(), &in6addr_loopback, bytes.size()) == 0;
}

std::string_view without_brackets(std::string_view host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

}  // namespace pinbad
