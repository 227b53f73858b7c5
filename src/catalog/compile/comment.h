#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

#include "catalog/tables/provider.h"
#include "pinbad/base/number.h"

// From a table's COMMENT to the report that it asks for.
namespace pinbad::catalog {

// Says what is wrong with a COMMENT.
class BadComment : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Of tags, conditions or percentiles in one COMMENT, and of each kind of thing in a view.
inline constexpr std::size_t kListItemsMax = 32;

// For any COMMENT. Throws BadComment.
[[nodiscard]] ProviderRef compile_comment(std::string_view comment, const Options& options, const Sources& sources);

// [hv.]TYPE[:TAGS[:CONDITIONS[:PERCENTILES]]]. Nothing if TYPE is not that of a classic report. Throws BadComment.
[[nodiscard]] std::optional<ReportLayout> compile_classic(std::string_view comment, const Options& options);
[[nodiscard]] std::vector<std::string> classic_type_names();

// v2/KIND/WINDOW/KEYS/HISTOGRAM/FILTERS. Throws BadComment.
[[nodiscard]] ReportLayout compile_pinba2(std::string_view comment, const Options& options);

// "timeline", "timeline_by_script_name" and so on. Nothing for any other text.
[[nodiscard]] std::optional<ReportLayout> compile_timeline(std::string_view comment, const Options& options);

// A comma-separated list. Throws BadComment, which calls the items `what`, if it is too long or has an empty one.
[[nodiscard]] std::vector<std::string_view> list_items(std::string_view list, std::string_view what);

// The value of the condition `name`. Throws BadComment.
[[nodiscard]] double parse_seconds(std::string_view name, std::string_view text);

}  // namespace pinbad::catalog
