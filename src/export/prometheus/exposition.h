#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Prometheus's text format, version 0.0.4.
namespace pinbad::exporter {

inline constexpr std::string_view kExpositionType = "text/plain; version=0.0.4; charset=utf-8";

// Lower case, with one '_' for each run of anything but ASCII letters and digits, and none at either end.
[[nodiscard]] std::string snake_case(std::string_view text);

// A valid label name for each of `names`. All differ, and none is a name that Prometheus itself uses.
[[nodiscard]] std::vector<std::string> label_names(std::span<const std::string> names);

// Gives name="value". `value` may be any bytes. A sample's labels have commas between.
[[nodiscard]] std::string label(std::string_view name, std::string_view value);

enum class MetricType : std::uint8_t { counter, gauge, histogram };

// A page of metrics, written one family after another.
class Exposition {
 public:
  // Starts a family, unless it is the current one.
  void family(std::string_view name, MetricType type, std::string_view help);

  // A sample of the current family. `suffix` is for a histogram's _bucket, _sum and _count.
  void sample(std::string_view labels, double value, std::string_view suffix = {});

  [[nodiscard]] std::string take() { return std::move(text_); }

 private:
  std::string text_;
  std::string family_;
};

}  // namespace pinbad::exporter
