#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "catalog/compile/report_layout.h"
#include "pinbad/catalog/catalog.h"

// From a table's COMMENT to the report that it asks for.
namespace pinbad::catalog {

// Says what is wrong with a COMMENT.
class BadComment : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Of tags, conditions or percentiles in one COMMENT, and of each kind of thing in a view.
inline constexpr std::size_t kListItemsMax = 32;

// [hv.]TYPE[:TAGS[:CONDITIONS[:PERCENTILES]]]. Nothing if TYPE is not that of a classic report. Throws BadComment.
[[nodiscard]] std::optional<ReportLayout> compile_classic(std::string_view comment, const Options& options);
[[nodiscard]] std::vector<std::string> classic_type_names();

// v2/KIND/WINDOW/KEYS/HISTOGRAM/FILTERS. Throws BadComment.
[[nodiscard]] ReportLayout compile_pinba2(std::string_view comment, const Options& options);

// "timeline", "timeline_by_script_name" and so on. Nothing for any other text.
[[nodiscard]] std::optional<ReportLayout> compile_timeline(std::string_view comment, const Options& options);

// A comma-separated list. Throws BadComment, which calls the items `what`, if it is too long or has an empty one.
[[nodiscard]] std::vector<std::string_view> list_items(std::string_view list, std::string_view what);

// Nothing unless all of `text` is a finite number that is not negative.
template <typename Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_valid =
      error == std::errc() && end == text.data() + text.size() && std::isfinite(number) && !text.starts_with('-');
  return is_valid ? std::optional(number) : std::nullopt;
}

// The value of the condition `name`. Throws BadComment.
[[nodiscard]] double parse_seconds(std::string_view name, std::string_view text);

}  // namespace pinbad::catalog
