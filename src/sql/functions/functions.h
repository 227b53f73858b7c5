#pragma once

#include <span>

#include "pinbad/sql/memory_rows.h"
#include "sql/expr/call.h"

// The tables of functions, one for each file here. To add a function, add a row.
namespace pinbad::sql {

using ast::Operator;

[[nodiscard]] std::span<const Function> logic_functions();
[[nodiscard]] std::span<const Function> cast_functions();
[[nodiscard]] std::span<const Function> number_functions();
[[nodiscard]] std::span<const Function> text_functions();
[[nodiscard]] std::span<const Function> encoding_functions();
[[nodiscard]] std::span<const Function> pattern_functions();
[[nodiscard]] std::span<const Function> time_functions();
[[nodiscard]] std::span<const Function> calendar_functions();
[[nodiscard]] std::span<const Function> session_functions();

// Throws Error if there is no such function, or it takes another number of arguments.
[[nodiscard]] const Function& find_function(FunctionName name, std::size_t arguments);

[[nodiscard]] bool are_synonyms(std::string_view a, std::string_view b);

[[nodiscard]] inline Expr* make_call(Context& context, FunctionName name, Exprs args) {
  const Function& function = find_function(name, args.size());
  return make_call(context, function, std::move(args));
}

// An IN with a list of constants keeps them so, as its optional state, in place of all arguments but the first.
// That takes 16 bytes for each, which matters since a view keeps it for good.
struct SortedList {
  std::pmr::vector<Value> values;  // Without NULL.
  MemoryRows bytes;
  bool has_null = false;
};

// What has a date is read as a datetime, and anything else as a time.
[[nodiscard]] Value read_moment_or_time(const Value& value);
// Reads the constant argument that names a unit, or a span such as HOUR_SECOND, and keeps that as the call's state.
temporal::Units prepare_units(Call& call, std::size_t position, bool may_span);

// For a function whose last argument, if it has one at `position`, is a constant count of digits after the seconds.
void set_precision(Call& call, std::size_t position);

}  // namespace pinbad::sql
