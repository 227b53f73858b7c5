#include "export/prometheus/exposition.h"

#include <array>
#include <iterator>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "pinbad/base/text.h"

namespace pinbad::exporter {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

void append_escaped(std::string_view text, bool quoted, std::string& out) {
  for (const char c : text) {
    if (c == '\n' || c == '\\' || (quoted && c == '"')) out += '\\';
    out += c == '\n' ? 'n' : c;
  }
}

}  // namespace

std::string snake_case(std::string_view text) {
  std::string name;
  bool gap = false;
  for (const char c : to_lower(text)) {
    if (!is_digit(c) && (c < 'a' || c > 'z')) {
      gap = !name.empty();
      continue;
    }
    if (std::exchange(gap, false)) name += '_';
    name += c;
  }
  return name;
}

std::vector<std::string> label_names(std::span<const std::string> names) {
  std::set<std::string> taken{"le", "quantile", "job", "instance"};
  std::vector<std::string> labels;
  for (const std::string& name : names) {
    std::string stem = snake_case(name);
    if (stem.empty() || is_digit(stem.front())) stem = snake_case(fmt::format("key {}", stem));
    std::string unique = stem;
    for (int number = 2; !taken.insert(unique).second; ++number) unique = fmt::format("{}_{}", stem, number);
    labels.push_back(std::move(unique));
  }
  return labels;
}

void append_label(std::string_view name, std::string_view value, std::string& labels) {
  std::string text;
  append_as_utf8(value, text);
  if (!labels.empty()) labels += ',';
  labels.append(name).append("=\"");
  append_escaped(text, /*quoted=*/true, labels);
  labels += '"';
}

std::string label(std::string_view name, std::string_view value) {
  std::string labels;
  append_label(name, value, labels);
  return labels;
}

void Exposition::family(std::string_view name, MetricType type, std::string_view help) {
  if (name == family_) return;
  family_ = name;
  constexpr std::array kTypeNames{"counter", "gauge", "histogram"};
  text_.append("# HELP ").append(name).append(" ");
  append_escaped(help, /*quoted=*/false, text_);
  text_ += fmt::format("\n# TYPE {} {}\n", name, kTypeNames[std::to_underlying(type)]);
}

void Exposition::sample(std::string_view labels, double value, std::string_view suffix) {
  text_.append(family_).append(suffix);
  if (!labels.empty()) text_.append("{").append(labels).append("}");
  fmt::format_to(std::back_inserter(text_), " {}\n", value);
}

}  // namespace pinbad::exporter
