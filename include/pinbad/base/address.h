#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pinbad {

// An IP address. An IPv4 one is kept in its mapped IPv6 form, so it is the same through a socket of either family.
struct Address {
  std::array<std::uint8_t, 16> bytes{};

  // A numeric address, which may be in brackets. Host names are for resolve(), in socket.h.
  [[nodiscard]] static std::optional<Address> parse(std::string_view text);
  [[nodiscard]] static Address of_ipv4(const void* four_bytes);

  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string to_string() const;

  friend auto operator<=>(const Address&, const Address&) = default;
};

// "::1" for "[::1]". Any other text is unchanged.
[[nodiscard]] std::string_view without_brackets(std::string_view host);

}  // namespace pinbad
