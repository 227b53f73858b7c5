#pragma once

#include <cstddef>
#include <span>

namespace pinbad::sql {

inline constexpr std::size_t kRealsAtOnceMax = 16;
inline constexpr std::size_t kRealTextRoom = 48;

// Spells finite numbers in the fewest digits that give them back, with an exponent only where MySQL has one. Each
// follows a byte with its length. Requires kRealTextRoom for each, and may overwrite all of that. Returns their end.
[[nodiscard]] char* put_reals(std::span<const double> numbers, char* out);

}  // namespace pinbad::sql
