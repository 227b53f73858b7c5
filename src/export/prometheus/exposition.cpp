#include "export/prometheus/exposition.h"

#include <array>
#include <iterator>
#include <set>
#include <utility>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "pinbad/base/text.h"

namespace pinbad::exporter {

std::string snake_case(std::string_view text) {
  static const RE2 kGap("[^a-z0-9]+", RE2::Latin1);
  std::string name = to_lower(text);
  RE2::GlobalReplace(&name, kGap, " ");
  return absl::StrReplaceAll(std::string(trim(name)), {{" ", "_"}});
}

std::vector<std::string> label_names(std::span<const std::string> names) {
  std::set<std::string> taken{"le", "quantile", "job", "instance"};
  std::vector<std::string> labels;
  for (const std::string& name : names) {
    std::string stem = snake_case(name);
    if (stem.empty() || stem.front() <= '9') stem = snake_case(fmt::format("key {}", stem));
    std::string unique = stem;
    for (int number = 2; !taken.insert(unique).second; ++number) unique = fmt::format("{}_{}", stem, number);
    labels.push_back(std::move(unique));
  }
  return labels;
}

std::string label(std::string_view name, std::string_view value) {
  return fmt::format(R"({}="{}")", name,
                     absl::StrReplaceAll(as_utf8(value), {{"\n", "\\n"}, {"\\", "\\\\"}, {"\"", "\\\""}}));
}

void Exposition::family(std::string_view name, MetricType type, std::string_view help) {
  if (name == family_) return;
  family_ = name;
  constexpr std::array kTypeNames{"counter", "gauge", "histogram"};
  text_ += fmt::format("# HELP {} {}\n# TYPE {} {}\n", name,
                       absl::StrReplaceAll(std::string(help), {{"\n", "\\n"}, {"\\", "\\\\"}}), name,
                       kTypeNames[std::to_underlying(type)]);
}

void Exposition::sample(std::string_view labels, double value, std::string_view suffix) {
  text_.append(family_).append(suffix);
  if (!labels.empty()) text_.append("{").append(labels).append("}");
  fmt::format_to(std::back_inserter(text_), " {}\n", value);
}

}  // namespace pinbad::exporter
