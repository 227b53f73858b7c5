#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <absl/hash/hash.h>

namespace pinbad {

// Spreads an integer over the high bits of a product, for tables where abseil's hash would be much of the cost.
inline constexpr std::uint64_t kHashMultiplier = 0xD6E8FEB86659FD93;

// Seeded anew in each process, so senders cannot choose names that collide. Debian's abseil would hand a
// std::string_view to std::hash, which is slower and has no seed.
struct TextHash {
  [[nodiscard]] std::size_t operator()(std::string_view text) const {
    return absl::Hash<absl::string_view>{}({text.data(), text.size()});
  }
};

}  // namespace pinbad
