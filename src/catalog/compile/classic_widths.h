#pragma once

#include <cstddef>

// The bytes to which the Pinba engine cuts names, before grouping.
namespace pinbad::catalog::classic_width {

inline constexpr std::size_t kHostname = 64;
inline constexpr std::size_t kServerName = 64;
inline constexpr std::size_t kScriptName = 128;
inline constexpr std::size_t kSchema = 16;
inline constexpr std::size_t kTag = 64;

}  // namespace pinbad::catalog::classic_width
