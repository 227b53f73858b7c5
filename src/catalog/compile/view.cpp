#include "catalog/compile/view.h"

#include <algorithm>

#include <fmt/core.h>

#include "catalog/compile/comment.h"
#include "catalog/tables/raw/flat_columns.h"
#include "pinbad/base/text.h"
#include "pinbad/sql/predicate.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using report::Attribute;
using sql::Type;
using sql::Value;
using sql::ast::Expr;

constexpr std::int64_t kStepsMax = 10'000;

[[noreturn]] void refuse(std::string_view reason) {
  throw sql::Error(sql::ErrorCode::syntax, fmt::format("This cannot be a materialized view: {}", reason));
}

// A column or a tag.
struct Subject {
  report::Field field;
  Type type = Type::text;

  [[nodiscard]] double unit() const { return type == Type::real ? kSeconds : kWhole; }
};

class ViewCompiler {
 public:
  ViewCompiler(const sql::ast::CreateMaterializedView& view, const Options& options) : select_(view.select) {
    layout_.family = ReportLayout::Family::view;
    layout_.description = {.id = std::string(select_.text), .kind = "view", .type = view.step ? "timeline" : "window"};
    layout_.spec.keeps_missing_tags = true;
    report::Retention& retention = layout_.spec.retention;
    retention.length = view.window.value_or(view.step ? options.timeline_history : options.window);
    if (retention.length > std::chrono::days(366)) refuse("its WINDOW is longer than a year");
    if (!view.step) return;
    if (*view.step > retention.length || retention.length / *view.step > kStepsMax) {
      refuse(fmt::format("its WINDOW of {} s must hold from 1 to {} steps", to_seconds(retention.length), kStepsMax));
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
    if (select_.where) read_condition(*select_.where);
    for (const sql::ast::Ordering& grouping : select_.group_by) read_key(resolve(grouping));
    for (const sql::ast::SelectItem& item : select_.items) read_item(item);
    if (std::max({layout_.spec.keys.size(), layout_.spec.filters.size(), layout_.columns.size() / 2}) > kListItemsMax) {
      refuse(fmt::format("it has more than {0} keys, {0} tests or {1} columns", kListItemsMax, 2 * kListItemsMax));
    }
    return std::move(layout_);
  }

 private:
  void check_clauses() const {
    const auto forbid = [](bool is_present, std::string_view clause) {
      if (is_present) refuse(fmt::format("it has {}; use that in the queries that read the view", clause));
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
      refuse("it must read FROM requests or FROM timers, with no join");
    }
    layout_.spec.source = name->table == "timers" ? report::Source::timers : report::Source::requests;
  }

  // Nothing if `expr` is neither a column nor a TAG() call.
  [[nodiscard]] std::optional<Subject> find_subject(const Expr& expr) const {
    const bool of_timers = layout_.spec.source == report::Source::timers;
    if (expr.is_call("tag")) {
      if (expr.args.size() != 1 || expr.args[0].kind != Expr::Kind::literal || expr.args[0].type != Type::text) {
        refuse(fmt::format("in {}, the tag's name must be one string", expr.text));
      }
      return Subject{{of_timers ? Attribute::any_tag : Attribute::request_tag, expr.args[0].name}};
    }
    if (expr.kind != Expr::Kind::column) return std::nullopt;
    const std::optional<FlatColumn> column = find_flat_column(layout_.spec.source, expr.name);
    if (!column || (!expr.qualifiers.empty() && expr.qualifiers.back() != select_.from[0].alias)) {
      throw sql::Error(sql::ErrorCode::unknown_column,
                       fmt::format("Unknown column '{}' in table '{}'", expr.text, select_.from[0].name.table));
    }
    if (!column->attribute) {
      const std::string_view advice = column->type == Type::datetime ? "; for time, give the view a WINDOW and a STEP"
                                      : column->type == Type::text   ? "; use TAG('name')"
                                                                     : "";
      refuse(fmt::format("it cannot use the column {}{}", expr.text, advice));
    }
    return Subject{{*column->attribute}, column->type};
  }

  void read_condition(const Expr& condition) {
    if (condition.is_call("and")) {
      for (const Expr& part : condition.args) read_condition(part);
      return;
    }
    const Expr* tested = sql::find_subject(condition);
    if (tested == nullptr) refuse(fmt::format("{} does not test a column or a tag", condition.text));
    const Subject subject = find_subject(*tested).value();
    static MemoryBudget memory(SIZE_MAX / 2);
    static const SystemClock clock;
    std::shared_ptr<sql::Predicate> predicate;
    try {
      predicate = std::make_shared<sql::Predicate>(sql::canonical_text(condition), subject.type, memory, clock);
    } catch (const sql::Error& error) {
      refuse(fmt::format("{} is not a test of one column or tag against constants: {}", condition.text, error.what()));
    }

    const auto passes = [predicate](const Value& cell) {
      try {
        return predicate->test(cell);
      } catch (const sql::Error&) {
        return false;
      }
    };
    report::Filter filter{.field = subject.field, .meaning = "sql " + std::string(condition.text)};
    filter.passes_text = [passes](std::optional<std::string_view> text) {
      return passes(text ? Value::of_text(*text) : Value());
    };
    filter.passes_number = [passes, is_time = subject.type == Type::real](std::uint64_t number) {
      return passes(is_time ? Value::of_real(static_cast<double>(number) / kSeconds)
                            : Value::of_integer(static_cast<std::int64_t>(number)));
    };
    layout_.spec.filters.push_back(std::move(filter));
  }

  // As SQL does: a number is a position, and a name is a column before it is an alias.
  [[nodiscard]] const Expr& resolve(const sql::ast::Ordering& grouping) const {
    const Expr& expr = grouping.expr;
    if (expr.kind == Expr::Kind::literal) {
      const auto position = expr.type == Type::text ? std::nullopt : parse_number<std::size_t>(expr.name);
      if (!position || *position == 0 || *position > select_.items.size()) {
        refuse(fmt::format("GROUP BY {} is not the position of a column", expr.text));
      }
      return select_.items[*position - 1].expr;
    }
    if (expr.kind == Expr::Kind::column && expr.qualifiers.empty() &&
        !find_flat_column(layout_.spec.source, expr.name)) {
      for (const sql::ast::SelectItem& item : select_.items) {
        if (equals_ignoring_case(item.name, expr.name)) return item.expr;
      }
    }
    return expr;
  }

  void read_key(const Expr& expr) {
    const std::optional<Subject> subject = find_subject(expr);
    if (!subject) refuse(fmt::format("it can group only by plain columns and TAG('name'), and not by {}", expr.text));
    if (subject->type == Type::real) refuse(fmt::format("it cannot group by the time {}; use PERCENTILE()", expr.text));
    if (std::ranges::count(layout_.spec.keys, subject->field) > 0) return;
    layout_.add_key(subject->field, subject->field.tag.empty() ? expr.name : subject->field.tag);
  }

  void read_item(const sql::ast::SelectItem& item) {
    const std::optional<Subject> subject = find_subject(item.expr);
    if (!subject) return read_aggregate(item.expr, item.name);
    const auto key =
        static_cast<std::size_t>(std::ranges::find(layout_.spec.keys, subject->field) - layout_.spec.keys.begin());
    if (key == layout_.spec.keys.size())
      refuse(fmt::format("{} is neither in GROUP BY nor inside an aggregate", item.expr.text));
    layout_.key_names[key] = item.name;
    layout_.show_key(key, subject->type);
  }

  void read_aggregate(const Expr& call, const std::string& name) {
    const std::size_t arguments = call.distinct ? 0 : call.args.size();
    if (call.is_call("count") && arguments == 1) {
      const Expr& counted = call.args[0];
      if (counted.kind == Expr::Kind::star || (counted.kind == Expr::Kind::literal && counted.type != Type::null)) {
        return layout_.show_sum(name, Kind::sum, Attribute::one);
      }
    } else if ((call.is_call("sum") || call.is_call("avg")) && arguments == 1) {
      const Subject subject = measured(call);
      return layout_.show_sum(name, call.is_call("sum") ? Kind::sum : Kind::mean, subject.field.attribute,
                              subject.unit());
    } else if ((call.is_call("percentile") && arguments == 2) || (call.is_call("median") && arguments == 1)) {
      const Subject subject = measured(call);
      layout_.show_histogram(name, Kind::percentile, {.sample = subject.field.attribute},
                             arguments == 1 ? 50 : percent(call));
      layout_.columns.back().column.type = subject.type;
      return;
    }
    refuse(fmt::format("{} is not a column, TAG('name'), COUNT(*), or SUM, AVG, PERCENTILE or MEDIAN of a column",
                       call.text));
  }

  [[nodiscard]] Subject measured(const Expr& call) const {
    const std::optional<Subject> subject = find_subject(call.args[0]);
    if (!subject || subject->type == Type::text)
      refuse(fmt::format("{} must be of one plain numeric column", call.text));
    return *subject;
  }

  static double percent(const Expr& call) {
    const Expr& given = call.args[1];
    const auto number = given.kind == Expr::Kind::literal ? parse_number<double>(given.name) : std::nullopt;
    if (!number || *number > 100) refuse(fmt::format("in {}, the percent must be a number from 0 to 100", call.text));
    return *number;
  }

  const sql::ast::Select& select_;
  ReportLayout layout_;
};

}  // namespace

ReportLayout compile_view(const sql::ast::CreateMaterializedView& view, const Options& options) {
  return ViewCompiler(view, options).compile();
}

std::string view_clauses(const sql::ast::CreateMaterializedView& view) {
  const auto clause = [](std::string_view word, std::optional<Duration> duration) {
    return duration ? fmt::format("{} {} SECOND ", word, *duration / std::chrono::seconds(1)) : "";
  };
  return fmt::format("{}{}AS {}", clause("WINDOW", view.window), clause("STEP", view.step), view.select.text);
}

}  // namespace pinbad::catalog
