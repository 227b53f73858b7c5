#include "catalog/compile/comment.h"

#include <algorithm>

#include <fmt/core.h>

#include "pinbad/base/text.h"

namespace pinbad::catalog {

std::vector<std::string_view> list_items(std::string_view list, std::string_view what) {
  std::vector<std::string_view> items = split(list, ',');
  if (items.size() > kListItemsMax) throw BadComment(fmt::format("it has more than {} {}", kListItemsMax, what));
  if (std::ranges::count(items, "") > 0) throw BadComment(fmt::format("one of the {} in '{}' is empty", what, list));
  return items;
}

double parse_seconds(std::string_view name, std::string_view text) {
  if (const auto seconds = parse_number<double>(text)) return *seconds;
  throw BadComment(fmt::format("{} must be a number of seconds, 0 or more, and not '{}'", name, text));
}

}  // namespace pinbad::catalog
