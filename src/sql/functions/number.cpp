#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>

#include "sql/functions/functions.h"
#include "sql/values/convert.h"
#include "sql/values/decimal.h"

namespace pinbad::sql {
namespace {

using decimal::Rounding;

bool any_is(const Call& c, Type type) {
  return std::ranges::any_of(c.args, [type](const Expr* argument) { return argument->domain.type == type; });
}

void set_decimals(Call& c, int decimals) {
  c.domain.decimals = static_cast<std::uint8_t>(
      std::min<int>(decimals, c.domain.type == Type::real ? kAnyDecimals : decimal::kScaleMax));
}

// The result has the widest type of the operands, and the most decimals.
void prepare_arithmetic(Call& c) {
  c.domain.type = any_is(c, Type::real) || any_is(c, Type::null) ? Type::real
                  : any_is(c, Type::decimal)                     ? Type::decimal
                  : any_is(c, Type::unsigned_integer)            ? Type::unsigned_integer
                                                                 : Type::integer;
  set_decimals(c, std::max(c.args[0]->domain.decimals, c.args.back()->domain.decimals));
  c.hides_digits = c.domain.type == Type::decimal && (c.args[0]->hides_digits || c.args.back()->hides_digits);
}

void prepare_product(Call& c) {
  prepare_arithmetic(c);
  if (c.domain.type == Type::decimal) set_decimals(c, c.args[0]->domain.decimals + c.args[1]->domain.decimals);
}

void prepare_quotient(Call& c) {
  prepare_arithmetic(c);
  c.hides_digits = c.domain.type != Type::real;
  if (c.hides_digits) c.domain.type = Type::decimal;
  set_decimals(c, (c.hides_digits ? c.args[0]->domain.decimals : c.domain.decimals) + decimal::kDivisionDigits);
}

void prepare_remainder(Call& c) {
  prepare_arithmetic(c);
  if (is_whole(c.domain.type)) c.domain.type = c.args[0]->domain.type;
}

void prepare_negation(Call& c) {
  prepare_arithmetic(c);
  if (c.domain.type != Type::unsigned_integer) return;
  const bool too_large = is_constant(c.args[0]) && c.args[0]->eval().unsigned_integer() > std::uint64_t{1} << 63U;
  c.domain.type = too_large ? Type::decimal : Type::integer;
}

Int128 wide(const Value& value) {
  return value.type() == Type::integer ? Int128{value.integer()} : value.unsigned_integer();
}

Value exact_result(const Call& c, Decimal number) {
  return c.domain.type == Type::decimal ? Value::of_decimal(number) : c.whole(number.digits);
}

template <int kSign>
Value sum(Call& c) {
  if (c.domain.type == Type::real) return c.finite(to_real(c[0]) + kSign * to_real(c[1]));
  if (c.domain.type != Type::decimal) return c.whole(wide(c[0]) + kSign * wide(c[1]));
  const Decimal right = to_decimal(c[1]);
  return Value::of_decimal(decimal::add(to_decimal(c[0]), {kSign * right.digits, right.scale}));
}

Value product(Call& c) {
  if (c.domain.type == Type::real) return c.finite(to_real(c[0]) * to_real(c[1]));
  if (c.domain.type == Type::integer) return c.whole(wide(c[0]) * wide(c[1]));
  return exact_result(c, decimal::multiply(to_decimal(c[0]), to_decimal(c[1])));
}

bool divides_by_zero(Call& c) {
  if (is_true(c[1])) return false;
  if (c.context.wants_warning()) c.context.warn(ErrorCode::division_by_zero, "Division by 0");
  return true;
}

Value quotient(Call& c) {
  if (divides_by_zero(c)) return {};
  if (c.domain.type == Type::real) return c.finite(to_real(c[0]) / to_real(c[1]));
  return Value::of_decimal(decimal::divide(to_decimal(c[0]), to_decimal(c[1]), c.domain.decimals));
}

Value whole_quotient(Call& c) {
  if (divides_by_zero(c)) return {};
  if (is_whole(c[0].type()) && is_whole(c[1].type())) return c.whole(wide(c[0]) / wide(c[1]));
  const Decimal divisor = to_decimal(c[1]);
  if (divisor.digits == 0) return {};
  return c.whole(decimal::round(decimal::divide(to_decimal(c[0]), divisor), 0, Rounding::toward_zero).digits);
}

Value remainder(Call& c) {
  if (divides_by_zero(c)) return {};
  if (c.domain.type == Type::real) return Value::of_real(std::fmod(to_real(c[0]), to_real(c[1])));
  if (c.domain.type != Type::decimal) return c.whole(wide(c[0]) % wide(c[1]));
  return Value::of_decimal(decimal::remainder(to_decimal(c[0]), to_decimal(c[1])));
}

Value negation(Call& c) {
  if (c.domain.type == Type::real) return Value::of_real(-c.real(0));
  const Decimal number = to_decimal(c[0]);
  return exact_result(c, {-number.digits, number.scale});
}

Value sign(Call& c) { return Value::of_integer(static_cast<int>(c.real(0) > 0) - static_cast<int>(c.real(0) < 0)); }

void prepare_to_whole(Call& c) {
  Expr* argument = c.args[0];
  c.domain.type = argument->domain.type == Type::null ? Type::real : argument->domain.type;
  // MySQL gives an integer only where it knows that one holds the result, and what comes of a BIGINT may be wider.
  const bool fits = c.domain.type == Type::decimal && is_constant(argument) && !argument->domain.nullable &&
                    std::abs(to_real(argument->eval())) < 1e18;
  if (fits) c.domain.type = Type::integer;
}

template <Rounding kRounding>
Value to_whole_number(Call& c) {
  if (c.domain.type != Type::real) return exact_result(c, decimal::round(to_decimal(c[0]), 0, kRounding));
  return Value::of_real(kRounding == Rounding::down ? std::floor(c.real(0)) : std::ceil(c.real(0)));
}

void prepare_round(Call& c) {
  const Domain& argument = c.args[0]->domain;
  c.domain.type = argument.type == Type::null ? Type::real : argument.type;
  if (is_whole(c.domain.type) || c.size() == 1) return;
  if (!is_constant(c.args[1])) {
    c.domain.decimals = c.domain.type == Type::real ? kAnyDecimals : argument.decimals;
    c.hides_digits = c.args[0]->hides_digits;
  } else if (!c.args[1]->domain.nullable) {
    set_decimals(c, static_cast<int>(std::clamp<std::int64_t>(c.args[1]->eval().integer(), 0, kAnyDecimals)));
  }
}

// As the C library does it, so halves of a double go to the even side.
double round_real(double number, int digits, Rounding rounding) {
  const double unit = std::pow(10.0, std::abs(digits));
  const double scaled = digits < 0 ? number / unit : number * unit;
  if (digits < 0 && std::isinf(unit)) return 0;
  if (!std::isfinite(scaled)) return number;
  const double whole = rounding == Rounding::nearest ? std::rint(scaled) : std::trunc(scaled);
  return digits < 0 ? whole * unit : whole / unit;
}

template <Rounding kRounding>
Value rounded(Call& c) {
  const int digits = c.size() > 1 ? static_cast<int>(std::clamp<std::int64_t>(c.integer(1), -400, 400)) : 0;
  if (c.domain.type == Type::real) return c.finite(round_real(c.real(0), digits, kRounding));
  return exact_result(c, decimal::round(to_decimal(c[0]), digits, kRounding));
}

Value format(Call& c) {
  const auto digits = static_cast<std::uint8_t>(std::clamp<std::int64_t>(c.integer(1), 0, decimal::kScaleMax));
  std::string& out = c.buffer(0);
  append_text(c[0].type() == Type::real ? c.finite(round_real(c.real(0), digits, Rounding::nearest))
                                        : Value::of_decimal(to_decimal(c[0])),
              digits, out);
  const std::size_t first_digit = out.starts_with('-') ? 1 : 0;
  for (std::size_t at = std::min(out.find('.'), out.size()); at > first_digit + 3;) out.insert(at -= 3, 1, ',');
  return Value::of_text(out);
}

// NULL outside the function's domain.
Value defined(const Call& c, double result) { return std::isnan(result) ? Value() : c.finite(result); }
Value logarithm(double result) { return std::isfinite(result) ? Value::of_real(result) : Value(); }

Value logarithm_to_base(Call& c) {
  return c.real(0) > 0 ? logarithm(std::log(c.real(1)) / std::log(c.real(0))) : Value();
}

// MySQL's generator, so that a seed gives the same numbers.
Value random_number(Call& c) {
  constexpr std::uint64_t kModulus = 0x3FFFFFFF;
  auto& seeds = c.state<std::optional<std::array<std::uint64_t, 2>>>();
  if (!seeds || (c.size() == 1 && !is_constant(c.args[0]))) {
    const auto seed = c.size() == 1 ? static_cast<std::uint32_t>(c.eval(0).integer()) : std::random_device()();
    seeds = {(seed * 0x10001U + 55555555U) % kModulus, seed * 0x10000001U % kModulus};
  }
  auto& [a, b] = *seeds;
  a = (a * 3 + b) % kModulus;
  b = (a + b + 33) % kModulus;
  return Value::of_real(static_cast<double>(a) / kModulus);
}

template <typename Operation>
Value bitwise(Call& c) {
  return Value::of_unsigned(Operation()(to_bits(c[0]), to_bits(c[1])));
}

using enum Type;
using std::numbers::pi;

constexpr auto kFunctions = std::to_array<Function>({
    {Operator::add, "nn", null, sum<1>, prepare_arithmetic},
    {Operator::subtract, "nn", null, sum<-1>, prepare_arithmetic},
    {Operator::multiply, "nn", null, product, prepare_product},
    {Operator::divide, "nn", null, quotient, prepare_quotient},
    {Operator::whole_divide, "nn", integer, whole_quotient,
     [](Call& c) { c.domain.type = any_is(c, unsigned_integer) ? unsigned_integer : integer; }},
    {Operator::modulo, "nn", null, remainder, prepare_remainder},
    {"mod", "nn", null, remainder, prepare_remainder},
    {Operator::negate, "n", null, negation, prepare_negation},
    {"abs", "n", null, [](Call& c) { return to_real(c[0]) < 0 ? negation(c) : c[0]; }, prepare_arithmetic},
    {"sign", "r", integer, sign},
    {"floor", "n", null, to_whole_number<Rounding::down>, prepare_to_whole},
    {"ceil|ceiling", "n", null, to_whole_number<Rounding::up>, prepare_to_whole},
    {"round", "n[i", null, rounded<Rounding::nearest>, prepare_round},
    {"truncate", "ni", null, rounded<Rounding::toward_zero>, prepare_round},
    {"format", "ni", text, format},
    {"pow|power", "rr", real, [](Call& c) { return c.finite(std::pow(c.real(0), c.real(1))); }},
    {"sqrt", "r", real, [](Call& c) { return defined(c, std::sqrt(c.real(0))); }},
    {"exp", "r", real, [](Call& c) { return c.finite(std::exp(c.real(0))); }},
    {"ln|log", "r", real, [](Call& c) { return logarithm(std::log(c.real(0))); }},
    {"log", "rr", real, logarithm_to_base},
    {"log2", "r", real, [](Call& c) { return logarithm(std::log2(c.real(0))); }},
    {"log10", "r", real, [](Call& c) { return logarithm(std::log10(c.real(0))); }},
    {"pi", "", real, [](Call&) { return Value::of_real(pi); }, [](Call& c) { c.domain.decimals = 6; }},
    {"sin", "r", real, [](Call& c) { return c.finite(std::sin(c.real(0))); }},
    {"cos", "r", real, [](Call& c) { return c.finite(std::cos(c.real(0))); }},
    {"tan", "r", real, [](Call& c) { return c.finite(std::tan(c.real(0))); }},
    {"cot", "r", real, [](Call& c) { return c.finite(1 / std::tan(c.real(0))); }},
    {"asin", "r", real, [](Call& c) { return defined(c, std::asin(c.real(0))); }},
    {"acos", "r", real, [](Call& c) { return defined(c, std::acos(c.real(0))); }},
    {"atan|atan2", "r[r", real, [](Call& c) { return c.finite(std::atan2(c.real(0), c.size() > 1 ? c.real(1) : 1)); }},
    {"degrees", "r", real, [](Call& c) { return c.finite(c.real(0) * (180 / pi)); }},
    {"radians", "r", real, [](Call& c) { return c.finite(c.real(0) * (pi / 180)); }},
    {"rand", "[i", real, random_number, nullptr, Function::lazy | Function::random},
    {Operator::bit_and, "xx", unsigned_integer, bitwise<std::bit_and<>>},
    {Operator::bit_or, "xx", unsigned_integer, bitwise<std::bit_or<>>},
    {Operator::bit_xor, "xx", unsigned_integer, bitwise<std::bit_xor<>>},
    {Operator::bit_not, "x", unsigned_integer, [](Call& c) { return Value::of_unsigned(~to_bits(c[0])); }},
    {Operator::shift_left, "xx", unsigned_integer,
     [](Call& c) { return Value::of_unsigned(to_bits(c[1]) < 64 ? to_bits(c[0]) << to_bits(c[1]) : 0); }},
    {Operator::shift_right, "xx", unsigned_integer,
     [](Call& c) { return Value::of_unsigned(to_bits(c[1]) < 64 ? to_bits(c[0]) >> to_bits(c[1]) : 0); }},
    {"bit_count", "x", integer, [](Call& c) { return Value::of_integer(std::popcount(to_bits(c[0]))); }},
});

}  // namespace

std::span<const Function> number_functions() { return kFunctions; }

}  // namespace pinbad::sql
