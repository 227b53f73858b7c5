#include "sql/expr/call.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "sql/limits.h"
#include "sql/values/convert.h"
#include "sql/wording.h"

namespace pinbad::sql {
namespace {

char letter_of(std::string_view signature, std::size_t argument) {
  if (argument >= signature.find('[')) ++argument;
  return signature[std::min(argument, signature.size() - (signature.ends_with('*') ? 2 : 1))];
}

Expr* convert_argument(Context& context, Expr* argument, char letter) {
  const Domain& domain = argument->domain;
  if (letter == 'a') return as_shown(context, argument);
  if (letter == 'x' || (letter == 'n' && is_number(domain.type))) return argument;
  if (letter == 'n' && temporal::is_temporal(domain.type))
    return coerce(context, argument, domain.decimals > 0 ? Type::decimal : Type::integer);
  return coerce(context, argument,
                letter == 't'   ? Type::text
                : letter == 'i' ? Type::integer
                : letter == 'd' ? Type::datetime
                : letter == 'c' ? Type::time
                                : Type::real);
}

Expr* sole_decider(const Exprs& args) {
  Expr* decider = nullptr;
  for (const Expr* argument : args) {
    if (is_constant(argument)) continue;
    if (argument->decided_by == nullptr || (decider != nullptr && decider != argument->decided_by)) return nullptr;
    decider = argument->decided_by;
  }
  return decider;
}

// A branch that is never taken must not fail the statement, so an error in the data waits until the call is reached.
Expr* fold(Call* call) {
  try {
    Expr* constant = call->context.make<Constant>(call->context, call->eval(), call->domain);
    constant->hides_digits = call->hides_digits;
    return constant;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_range) throw;
    return call;
  }
}

}  // namespace

Call::Call(Context& statement, const Function& row, Exprs arguments, std::string_view source)
    : context(statement), function(row), args(std::move(arguments)), source_(source) {
  domain = Domain::of(function.type);
  const bool about_numbers =
      is_number(function.type) && std::ranges::all_of(args, [](const Expr* argument) {
        return argument->domain.type != Type::text || dynamic_cast<const HexLiteral*>(argument) != nullptr;
      });
  for (std::size_t i = 0; i < args.size(); ++i) {
    const char letter = letter_of(function.signature, i);
    const auto* hex = dynamic_cast<HexLiteral*>(args[i]);
    if (hex != nullptr && letter != 't' && (about_numbers || (letter != 'a' && letter != 'x'))) args[i] = hex->number;
    args[i] = convert_argument(context, args[i], letter);
    collation = std::max(collation, args[i]->domain.collation);
    inputs |= args[i]->inputs;
  }
  inputs.chance |= (function.traits & Function::random) != 0;
  domain.collation = collation;
  if (function.prepare != nullptr) function.prepare(*this);
  if (domain.type != Type::text) domain.collation = Collation::general;
  if ((function.traits & Function::lazy) == 0) values_.resize(args.size());
  if (!inputs.chance) decided_by = sole_decider(args);
  if (decided_by != nullptr) plan_cache();
}

// Only the outermost call keeps its results. That is never an AND, whose parts the planner takes apart, nor one that
// gives text, which its next result overwrites.
void Call::plan_cache() {
  constexpr std::size_t kComputationsFirst = 256;
  if (domain.type == Type::text || domain.type == Type::histogram || as_call(this, ast::Operator::logical_and)) return;
  computations_until_cache_ = kComputationsFirst;
  for (Expr* argument : args) {
    if (auto* inner = dynamic_cast<Call*>(argument)) inner->computations_until_cache_ = 0;
  }
}

// Rows come by time, so only the last time is worth keeping.
void Call::open_cache() {
  if (decided_by->domain.type != Type::text || context.admit_cache()) results_.emplace(context, 1, /*place_bits=*/1);
}

Value Call::eval() {
  if (results_) {
    const Value key = decided_by->eval();
    return results_->get(std::span(&key, 1), kNoId, [this] { return compute(); });
  }
  if (computations_until_cache_ == 1) open_cache();
  if (computations_until_cache_ > 0) --computations_until_cache_;
  return compute();
}

inline Value Call::compute() {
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
  context.charge(wanted);
  buffer_.reserve(wanted);
  if (capacity > std::string().capacity()) context.release(capacity);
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
  if (domain.type == Type::integer) {
    if (number < INT64_MIN || number > INT64_MAX) fail(ErrorCode::out_of_range, "BIGINT value is out of range");
    return Value::of_integer(static_cast<std::int64_t>(number));
  }
  if (number < 0 || number > UINT64_MAX) fail(ErrorCode::out_of_range, "BIGINT UNSIGNED value is out of range");
  return Value::of_unsigned(static_cast<std::uint64_t>(number));
}

Expr* make_call(Context& context, const Function& function, Exprs args, std::string_view source) {
  Call* call = context.make<Call>(context, function, std::move(args), source);
  return call->inputs.none() && std::ranges::all_of(call->args, is_constant) ? fold(call) : call;
}

Call* as_call(Expr* expr, ast::Operator op) {
  auto* call = dynamic_cast<Call*>(expr);
  return call != nullptr && call->function.name == FunctionName(op) ? call : nullptr;
}

}  // namespace pinbad::sql
