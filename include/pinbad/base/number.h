#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string_view>

namespace pinbad {

// Nothing unless all of `text` is a finite number that is not negative.
template <typename Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_valid =
      error == std::errc() && end == text.data() + text.size() && std::isfinite(number) && !text.starts_with('-');
  return is_valid ? std::optional(number) : std::nullopt;
}

}  // namespace pinbad
