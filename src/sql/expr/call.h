#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "pinbad/sql/ast.h"
#include "sql/expr/expr.h"
#include "sql/expr/result_cache.h"

namespace pinbad::sql {

class Call;

using FunctionName = std::variant<std::string_view, ast::Operator>;

// How a function, an operator or a conversion is computed. The tables in functions/ have one for each row.
struct Function {
  enum Traits : std::uint8_t {
    strict = 0,      // Its arguments are evaluated for it, and any NULL among them makes the result NULL.
    lazy = 1,        // It evaluates the arguments that it needs with Call::eval(i), and sees NULLs.
    of_session = 2,  // It depends on the session or the time of the statement.
    random = 4,      // It must be called anew each time.
  };

  FunctionName name;  // Text has '|' between synonyms. A name may have a row for each number of arguments.
  // A letter for each argument says what it is converted to: t text, i integer, r real, d datetime, c clock time,
  // n some number, a any type as it is shown, and x any type with its hidden digits. Those after '[' are optional, and
  // '*' repeats the last.
  std::string_view signature;
  Type type;
  Value (*run)(Call&);
  // Called once, at binding. May change the call's domain, and convert or check its arguments.
  void (*prepare)(Call&) = nullptr;
  std::uint8_t traits = strict;
};

// A Function with its arguments.
class Call final : public Expr {
 public:
  Call(Context& statement, const Function& row, Exprs arguments, std::string_view source);

  Value eval() override;

  // What it has given so far for each text of `decided_by`. Null unless it keeps that.
  [[nodiscard]] const TextCache<Value>* results_by_text() const { return results_ ? &results_->by_text() : nullptr; }

  [[nodiscard]] Value eval(std::size_t i) {
    const Value value = args[i]->eval();
    context.tick_for(value);
    return value;
  }

  // The arguments of a strict function.
  [[nodiscard]] std::size_t size() const { return args.size(); }
  [[nodiscard]] const Value& operator[](std::size_t i) const { return values_[i]; }
  [[nodiscard]] std::string_view text(std::size_t i) const { return values_[i].text(); }
  [[nodiscard]] std::int64_t integer(std::size_t i) const { return values_[i].integer(); }
  [[nodiscard]] double real(std::size_t i) const { return values_[i].real(); }
  [[nodiscard]] std::int64_t micros(std::size_t i) const { return values_[i].civil_micros(); }

  // The emptied buffer for a text result, with room for `bytes`. Throws Error if that is too long for a value.
  std::string& buffer(Int128 bytes);
  // Adds to the buffer, within the same limit.
  void append(std::string_view piece);
  [[nodiscard]] Value buffered() const { return Value::of_text(buffer_); }
  [[nodiscard]] Value copy_of(std::string_view result) { return Value::of_text(buffer(result.size()) = result); }

  // What the function keeps from one row to the next.
  template <typename T>
  T& state() {
    T* kept = std::any_cast<T>(&state_);
    return kept != nullptr ? *kept : state_.emplace<T>();
  }

  // These throw Error, quoting the call.
  [[noreturn]] void fail(ErrorCode code, std::string_view problem) const;
  [[nodiscard]] Value finite(double number) const;
  [[nodiscard]] Value whole(Int128 number) const;  // Of the call's type, which is signed or unsigned.

  Context& context;
  const Function& function;
  Exprs args;
  Collation collation = Collation::general;  // By which its arguments compare.

 private:
  [[nodiscard]] Value compute();
  void plan_cache();
  void open_cache();
  void reserve(Int128 bytes);

  std::string_view source_;
  std::vector<Value> values_;
  std::string buffer_;
  std::any state_;
  std::size_t computations_until_cache_ = 0;   // 0 if none is to come.
  std::optional<ResultCache<Value>> results_;  // By the value of `decided_by`.
};

// The call, or its value if that is constant. `source` is its text, for messages, and must outlive it.
[[nodiscard]] Expr* make_call(Context& context, const Function& function, Exprs args, std::string_view source = {});

// Null unless `expr` is a call of this operator.
[[nodiscard]] Call* as_call(Expr* expr, ast::Operator op);

// Parts of the implicit conversions, which CAST and other functions use too. The target is the call's own type.
[[nodiscard]] inline Value first_argument(Call& c) { return c[0]; }
[[nodiscard]] Value to_number(Call& c);
[[nodiscard]] Value to_temporal(Call& c);
void warn_of_truncation(Call& c, std::string_view type);
inline void keep_second_decimals(Call& c) { c.domain.decimals = second_decimals(c.args[0]); }

}  // namespace pinbad::sql
