#include "catalog/compile/view.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "catalog/compile/comment.h"
#include "catalog/tables/raw/raw_columns.h"
#include "pinbad/base/text.h"
#include "pinbad/sql/predicate.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using pool::field;
using report::Attribute;
using report::Level;
using report::sum_of;
using sql::Type;
using sql::ast::Expr;
using sql::ast::Operator;

constexpr std::int64_t kStepsMax = 10'000;
constexpr Duration kWindowMax = std::chrono::days(366);

// Whether its value is always 0, 1 or NULL.
bool is_test(const Expr& expr) {
  using enum Operator;
  constexpr std::array kTests{
      logical_or,    logical_and, logical_xor,      logical_not, equal,   not_equal, null_safe_equal, less,
      less_or_equal, greater,     greater_or_equal, is_null,     is_true, is_false,  between,         like,
      regexp,        in};
  return std::ranges::any_of(kTests, [&](Operator op) { return expr.is(op); });
}

class ViewCompiler {
 public:
  ViewCompiler(const sql::ast::CreateMaterializedView& view, const Options& options, Origin origin)
      : select_(view.select) {
    layout_.family = ReportLayout::Family::view;
    layout_.description = {.id = std::string(select_.text), .kind = "view", .type = view.step ? "timeline" : "window"};
    layout_.spec.keeps_missing_tags = true;
    report::Retention& retention = layout_.spec.retention;
    retention.length = view.window.value_or(view.step ? options.timeline_history : options.window);
    if (!view.window && !view.step) return;  // It has the window of the classic reports, however long that is.
    if (!view.window && origin == Origin::stored) {
      const Duration longest = std::min(std::min(*view.step, kWindowMax) * kStepsMax, kWindowMax);
      retention.length = std::min(std::max(retention.length, *view.step), longest);
    }
    if (retention.length > kWindowMax) refuse_view("its WINDOW is longer than a year");
    if (!view.step) return;
    if (*view.step > retention.length || retention.length / *view.step > kStepsMax) {
      refuse_view(
          fmt::format("its WINDOW of {} s must hold from 1 to {} steps", to_seconds(retention.length), kStepsMax));
    }
    retention = {.kind = report::Retention::Kind::timeline,
                 .length = retention.length,
                 .step = *view.step,
                 .keys_max = options.timeline_keys_max};
    layout_.show_step();
  }

  ReportLayout compile() && {
    check_clauses();
    read_source();
    if (select_.where) read_tests(*select_.where, Operator::logical_and, layout_.spec.filters);
    for (const sql::ast::Ordering& grouping : select_.group_by) read_key(resolve(grouping));
    for (const sql::ast::SelectItem& item : select_.items) read_item(item);
    std::size_t tests = layout_.spec.filters.size();
    for (const report::Condition& condition : layout_.spec.conditions) tests += condition.tests.size();
    if (std::max({layout_.spec.keys.size(), tests, layout_.columns.size() / 2}) > kListItemsMax) {
      refuse_view(fmt::format("it has more than {0} keys, {0} tests or {1} columns", kListItemsMax, 2 * kListItemsMax));
    }
    return std::move(layout_);
  }

 private:
  void check_clauses() const {
    const auto forbid = [](bool is_present, std::string_view clause) {
      if (is_present) refuse_view(fmt::format("it has {}; use that in the queries that read the view", clause));
    };
    forbid(!select_.parts.empty(), "UNION or parentheses");
    forbid(select_.distinct, "DISTINCT");
    forbid(select_.rollup, "WITH ROLLUP");
    forbid(select_.having.has_value(), "HAVING");
    forbid(!select_.order_by.empty(), "ORDER BY");
    forbid(select_.limit.has_value(), "LIMIT");
  }

  void read_source() {
    const sql::TableName* name = select_.from.size() == 1 && !select_.from[0].select ? &select_.from[0].name : nullptr;
    if (name == nullptr || (name->table != "requests" && name->table != "timers") ||
        (!name->database.empty() && name->database != kDefaultDatabase)) {
      refuse_view("it must read FROM requests or FROM timers, with no join");
    }
    layout_.spec.level = name->table == "timers" ? Level::timer : Level::request;
  }

  [[nodiscard]] std::optional<RawColumn> find_column(std::string_view name) const {
    for (const RawColumn& column : flat_columns(layout_.spec.level)) {
      if (equals_ignoring_case(column.name, name)) return column;
    }
    return std::nullopt;
  }

  // Nothing if `expr` is neither a column nor a TAG() call.
  [[nodiscard]] std::optional<Attribute> find_subject(const Expr& expr) const {
    const bool of_timers = layout_.spec.level == Level::timer;
    if (expr.kind == Expr::Kind::tag) {
      if (!expr.qualifiers.empty() || expr.args[0].kind != Expr::Kind::text) {
        refuse_view(fmt::format("in {}, the tag's name must be one string", expr.text));
      }
      return Attribute{of_timers ? field("any_tag") : field("request_tag"), expr.args[0].name};
    }
    if (expr.kind != Expr::Kind::column) return std::nullopt;
    const std::optional<RawColumn> column = find_column(expr.name);
    if (!column || (!expr.qualifiers.empty() && expr.qualifiers.back() != select_.from[0].alias)) {
      throw sql::Error(sql::ErrorCode::unknown_column,
                       fmt::format("Unknown column '{}' in table '{}'", expr.text, select_.from[0].name.table));
    }
    if (column->field == nullptr) {
      const std::string_view advice = column->type == Type::datetime ? "; for time, give the view a WINDOW and a STEP"
                                      : column->type == Type::text   ? "; use TAG('name')"
                                                                     : "";
      refuse_view(fmt::format("it cannot use the column {}{}", expr.text, advice));
    }
    return Attribute{column->field};
  }

  // Splits `condition` at each `joiner`.
  void read_tests(const Expr& condition, Operator joiner, std::vector<report::Filter>& tests) const {
    if (condition.is(joiner)) {
      for (const Expr& part : condition.args) read_tests(part, joiner, tests);
      return;
    }
    const Expr* tested = sql::find_subject(condition);
    if (tested == nullptr) refuse_view(fmt::format("{} does not test a column or a tag", condition.text));
    tests.push_back({find_subject(*tested).value(), report::Filter::Expression{sql::canonical_text(condition)}});
  }

  [[nodiscard]] report::Condition read_condition(const Expr& test) const {
    report::Condition condition{.needs_all = !test.is(Operator::logical_or)};
    read_tests(test, condition.needs_all ? Operator::logical_and : Operator::logical_or, condition.tests);
    return condition;
  }

  // SHARE_BELOW(column, limit) is the share of `column <= limit`.
  [[nodiscard]] report::Condition read_limit(const Expr& call) const {
    if (call.args[1].kind != Expr::Kind::number)
      refuse_view(fmt::format("in {}, the limit must be a number", call.text));
    return {
        {{{measured(call)},
          report::Filter::Expression{fmt::format("{} <= {}", sql::canonical_text(call.args[0]), call.args[1].text)}}}};
  }

  // As SQL does: a number is a position, and a name is a column before it is an alias.
  [[nodiscard]] const Expr& resolve(const sql::ast::Ordering& grouping) const {
    const Expr& expr = grouping.expr;
    if (expr.kind == Expr::Kind::number) {
      const auto position = parse_number<std::size_t>(expr.text);
      if (!position || *position == 0 || *position > select_.items.size()) {
        refuse_view(fmt::format("GROUP BY {} is not the position of a column", expr.text));
      }
      return select_.items[*position - 1].expr;
    }
    if (expr.kind == Expr::Kind::column && expr.qualifiers.empty() && !find_column(expr.name)) {
      for (const sql::ast::SelectItem& item : select_.items) {
        if (equals_ignoring_case(item.name, expr.name)) return item.expr;
      }
    }
    return expr;
  }

  void read_key(const Expr& expr) {
    const std::optional<Attribute> subject = find_subject(expr);
    if (!subject)
      refuse_view(fmt::format("it can group only by plain columns and TAG('name'), and not by {}", expr.text));
    if (type_of(*subject->field) == Type::real)
      refuse_view(fmt::format("it cannot group by the time {}; use PERCENTILE()", expr.text));
    if (std::ranges::count(layout_.spec.keys, *subject) > 0) return;
    layout_.add_key(*subject, subject->tag.empty() ? expr.name : subject->tag);
  }

  void read_item(const sql::ast::SelectItem& item) {
    const std::optional<Attribute> subject = find_subject(item.expr);
    if (!subject) return read_aggregate(item.expr, item.name);
    const auto key =
        static_cast<std::size_t>(std::ranges::find(layout_.spec.keys, *subject) - layout_.spec.keys.begin());
    if (key == layout_.spec.keys.size())
      refuse_view(fmt::format("{} is neither in GROUP BY nor inside an aggregate", item.expr.text));
    layout_.key_names[key] = item.name;
    layout_.show_key(key, type_of(*subject->field));
  }

  void read_aggregate(const Expr& call, const std::string& name) {
    const std::size_t arguments = call.distinct ? 0 : call.args.size();
    if (call.is_call("count") && arguments == 1) {
      const Expr& counted = call.args[0];
      if (counted.kind == Expr::Kind::star || counted.kind == Expr::Kind::number || counted.kind == Expr::Kind::text) {
        return layout_.show(name, Kind::total, {});
      }
    } else if ((call.is_call("sum") || call.is_call("avg")) && arguments == 1) {
      if (is_test(call.args[0])) {
        return layout_.show_condition(name, call.is_call("sum") ? Kind::passed_count : Kind::passed_mean,
                                      read_condition(call.args[0]));
      }
      return layout_.show(name, call.is_call("sum") ? Kind::total : Kind::mean, sum_of(measured(call)));
    } else if ((call.is_call("min") || call.is_call("max")) && arguments == 1) {
      using enum report::Measure::Operation;
      return layout_.show(name, Kind::merged, {call.is_call("min") ? min : max, measured(call)});
    } else if ((call.is_call("percentile") && arguments == 2) || (call.is_call("median") && arguments == 1)) {
      layout_.show_histogram(name, Kind::percentile, {.sample = measured(call)}, arguments == 1 ? 50 : percent(call));
      layout_.columns.back().column.type = type_of(*measured(call));
      return;
    } else if (call.is_call("histogram") && arguments == 1) {
      if (type_of(*measured(call)) != Type::real) refuse_view(fmt::format("{} must be of a time", call.text));
      return layout_.show_histogram(name, Kind::histogram, {.sample = measured(call)});
    } else if (call.is_call("share_below") && arguments == 2) {
      return layout_.show_condition(name, Kind::passed_share, read_limit(call));
    }
    refuse_view(
        fmt::format("{} is not a column, TAG('name'), COUNT(*), SUM or AVG of a column or a test, or MIN, MAX, MEDIAN, "
                    "PERCENTILE, HISTOGRAM or SHARE_BELOW of a column",
                    call.text));
  }

  [[nodiscard]] const pool::Field* measured(const Expr& call) const {
    const std::optional<Attribute> subject = find_subject(call.args[0]);
    if (!subject || type_of(*subject->field) == Type::text)
      refuse_view(fmt::format("{} must be of one plain numeric column", call.text));
    return subject->field;
  }

  static double percent(const Expr& call) {
    const Expr& given = call.args[1];
    const auto number = parse_number<double>(given.kind == Expr::Kind::text ? given.name : given.text);
    if (!number || *number > 100)
      refuse_view(fmt::format("in {}, the percent must be a number from 0 to 100", call.text));
    return *number;
  }

  const sql::ast::Select& select_;
  ReportLayout layout_;
};

}  // namespace

ReportLayout compile_view(const sql::ast::CreateMaterializedView& view, const Options& options, Origin origin) {
  return ViewCompiler(view, options, origin).compile();
}

void refuse_view(std::string_view reason) {
  throw sql::Error(sql::ErrorCode::syntax, fmt::format("This cannot be a materialized view: {}", reason));
}

std::string view_clauses(const sql::ast::CreateMaterializedView& view) {
  const auto clause = [](std::string_view word, std::optional<Duration> duration) {
    return duration ? fmt::format("{} {} SECOND ", word, *duration / std::chrono::seconds(1)) : "";
  };
  return fmt::format("{}{}AS {}", clause("WINDOW", view.window), clause("STEP", view.step), view.select.text);
}

}  // namespace pinbad::catalog
