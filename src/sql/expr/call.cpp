#include "sql/expr/call.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <fmt/core.h>

#include "pinbad/base/text.h"
#include "sql/functions/functions.h"
#include "sql/limits.h"
#include "sql/parse/lexer.h"
#include "sql/values/convert.h"

namespace pinbad::sql {
namespace {

using FunctionIndex = std::unordered_multimap<std::string_view, const Function*>;

const FunctionIndex& functions_by_name() {
  static const FunctionIndex index = [] {
    FunctionIndex all;
    for (const auto table :
         {logic_functions(), cast_functions(), number_functions(), text_functions(), encoding_functions(),
          pattern_functions(), time_functions(), calendar_functions(), session_functions()}) {
      for (const Function& function : table) {
        if (function.names == "|") all.emplace(function.names, &function);
        for (const std::string_view name : split(function.names, '|')) all.emplace(name, &function);
      }
    }
    return all;
  }();
  return index;
}

bool is_letter(char c) { return c != '[' && c != '*'; }

bool takes(const Function& function, std::size_t arguments) {
  const std::string_view signature = function.signature;
  const auto required = std::ranges::count_if(signature.substr(0, signature.find('[')), is_letter);
  return std::cmp_greater_equal(arguments, required) &&
         (signature.ends_with('*') || std::cmp_less_equal(arguments, std::ranges::count_if(signature, is_letter)));
}

char letter_of(std::string_view signature, std::size_t argument) {
  if (argument >= signature.find('[')) ++argument;
  return signature[std::min(argument, signature.size() - (signature.ends_with('*') ? 2 : 1))];
}

Expr* as_number(Context& context, Expr* argument) {
  const Shape& shape = argument->shape;
  if (is_number(shape.type)) return argument;
  if (!temporal::is_temporal(shape.type)) return coerce(context, argument, Type::real);
  return coerce(context, argument, shape.decimals > 0 ? Type::decimal : Type::integer);
}

Expr* convert_argument(Context& context, Expr* argument, char letter) {
  switch (letter) {
    case 't':
      return coerce(context, argument, Type::text);
    case 'i':
      return coerce(context, argument, Type::integer);
    case 'r':
      return coerce(context, argument, Type::real);
    case 'd':
      return coerce(context, argument, Type::datetime);
    case 'n':
      return as_number(context, argument);
    case 'a':
      return settle(context, argument);
    default:
      return argument;
  }
}

// A branch that is never taken must not fail the statement, so an error in the data waits until the call is reached.
Expr* fold(Call* call) {
  try {
    Expr* constant = call->context.make<Constant>(call->context, call->eval(), call->shape);
    constant->settled = call->settled;
    return constant;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_range) throw;
    return call;
  }
}

}  // namespace

Call::Call(Context& statement, const Function& row, Exprs arguments, std::string_view source)
    : context(statement), function(row), args(std::move(arguments)), source_(source) {
  shape = Shape::of(function.type);
  const bool about_numbers =
      is_number(function.type) && std::ranges::all_of(args, [](const Expr* argument) {
        return argument->shape.type != Type::text || dynamic_cast<const HexLiteral*>(argument) != nullptr;
      });
  for (std::size_t i = 0; i < args.size(); ++i) {
    const char letter = letter_of(function.signature, i);
    const auto* hex = dynamic_cast<HexLiteral*>(args[i]);
    if (hex != nullptr && letter != 't' && (about_numbers || (letter != 'a' && letter != 'x'))) args[i] = hex->number;
    args[i] = convert_argument(context, args[i], letter);
    collation = std::max(collation, args[i]->shape.collation);
    inputs |= args[i]->inputs;
  }
  inputs.chance |= (function.traits & Function::random) != 0;
  shape.collation = collation;
  if (function.prepare != nullptr) function.prepare(*this);
  if (shape.type != Type::text) shape.collation = Collation::general;
  if ((function.traits & Function::lazy) == 0) values_.resize(args.size());
}

Value Call::eval() {
  context.tick(args.size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    values_[i] = args[i]->eval();
    if (values_[i].is_null()) return {};
    context.tick_for(values_[i]);
  }
  return function.run(*this);
}

void Call::reserve(Int128 bytes) {
  if (bytes > limits::kTextBytes)
    fail(ErrorCode::string_too_long, fmt::format("The result is longer than {} bytes", limits::kTextBytes));
  const std::size_t capacity = buffer_.capacity();
  if (bytes <= capacity) return;
  const std::size_t wanted = std::max(static_cast<std::size_t>(bytes), 2 * capacity);
  context.charge(wanted - capacity);
  buffer_.reserve(wanted);
}

std::string& Call::buffer(Int128 bytes) {
  buffer_.clear();
  reserve(bytes);
  context.tick(static_cast<std::size_t>(std::max<Int128>(bytes, 0)) / 64);
  return buffer_;
}

void Call::append(std::string_view piece) {
  context.tick(1 + piece.size() / 64);
  reserve(buffer_.size() + piece.size());
  buffer_ += piece;
}

void Call::fail(ErrorCode code, std::string_view problem) const {
  throw Error(code, source_.empty() ? std::string(problem) : fmt::format("{} in '{}'", problem, excerpt(source_)));
}

Value Call::finite(double number) const {
  if (!std::isfinite(number)) fail(ErrorCode::out_of_range, "DOUBLE value is out of range");
  return Value::of_real(number);
}

Value Call::whole(Int128 number) const {
  if (shape.type == Type::integer) {
    if (number < INT64_MIN || number > INT64_MAX) fail(ErrorCode::out_of_range, "BIGINT value is out of range");
    return Value::of_integer(static_cast<std::int64_t>(number));
  }
  if (number < 0 || number > UINT64_MAX) fail(ErrorCode::out_of_range, "BIGINT UNSIGNED value is out of range");
  return Value::of_unsigned(static_cast<std::uint64_t>(number));
}

const Function& find_function(std::string_view name, std::size_t arguments) {
  const auto [first, last] = functions_by_name().equal_range(name);
  const auto found = std::find_if(first, last, [&](const auto& entry) { return takes(*entry.second, arguments); });
  if (found != last) return *found->second;
  if (name == "row of") throw Error(ErrorCode::operand_columns, "Operand should contain 1 column(s)");
  if (first != last)
    throw Error(ErrorCode::syntax, fmt::format("Incorrect number of arguments in the call to {}()", name));

  std::vector<std::string> known = {"count",  "sum",          "avg",    "min",      "max", "percentile",
                                    "median", "group_concat", "stddev", "variance", "tag"};
  for (const auto& [candidate, function] : functions_by_name()) {
    if (!candidate.contains(' ')) known.emplace_back(candidate);
  }
  const std::optional<std::string> nearest = nearest_name(name, known);
  throw Error(ErrorCode::syntax, fmt::format("pinbad does not support the function {}(){}", excerpt(name),
                                             nearest ? fmt::format(". Did you mean {}()?", *nearest) : ""));
}

Expr* make_call(Context& context, std::string_view name, Exprs args, std::string_view source) {
  const Function& function = find_function(name, args.size());
  Call* call = context.make<Call>(context, function, std::move(args), source);
  return call->inputs.none() && std::ranges::all_of(call->args, is_constant) ? fold(call) : call;
}

Call* as_call(Expr* expr, std::string_view names) {
  auto* call = dynamic_cast<Call*>(expr);
  return call != nullptr && call->function.names == names ? call : nullptr;
}

}  // namespace pinbad::sql
