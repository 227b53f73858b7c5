#pragma once

#include <span>
#include <string>
#include <string_view>

#include "pinbad/base/text.h"
#include "pinbad/sql/error.h"

// Parts of error messages.
namespace pinbad::sql {

// The start of `text`, to quote in a message.
[[nodiscard]] inline std::string excerpt(std::string_view text) { return as_utf8(cut_utf8(text, 80)); }

// What to put after a message that `name` is unknown. Empty if no candidate is close.
[[nodiscard]] inline std::string suggestion(std::string_view name, std::span<const std::string> candidates) {
  const std::optional<std::string> nearest = nearest_name(name, candidates);
  return nearest ? ". Did you mean '" + *nearest + "'?" : "";
}

[[nodiscard]] inline Error wrong_argument_count(std::string_view function) {
  return {ErrorCode::syntax, "Incorrect number of arguments in the call to " + std::string(function) + "()"};
}

}  // namespace pinbad::sql
