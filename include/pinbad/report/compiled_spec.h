#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "pinbad/report/spec.h"

namespace pinbad::report {

// A Filter::Expression, compiled by the module that knows SQL. One thread at a time calls it. Where it cannot
// be worked out it throws a std::runtime_error that says why; that is counted as an error, and as Verdict::unknown.
class ExpressionTest {
 public:
  virtual ~ExpressionTest() = default;
  [[nodiscard]] virtual Verdict judge_text(std::optional<std::string_view> text) = 0;  // Nothing for a missing tag.
  [[nodiscard]] virtual Verdict judge_number(std::uint64_t number) = 0;
};

// What it throws goes to the caller of Builder::acquire().
using CompileExpression = std::function<std::unique_ptr<ExpressionTest>(const Filter&)>;

// A spec that is ready to be counted.
struct CompiledSpec {
  using Tests = std::vector<std::unique_ptr<ExpressionTest>>;

  std::uint64_t serial;  // From 1, and never reused.
  ReportSpec spec;
  Tests tests;                         // One for each filter; null unless it is an expression.
  std::vector<Tests> condition_tests;  // The same for each condition.
};

// Names a report, and keeps it alive: it ends soon after the last of these.
using ReportRef = std::shared_ptr<const CompiledSpec>;

}  // namespace pinbad::report
