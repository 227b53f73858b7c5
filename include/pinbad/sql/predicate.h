#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "pinbad/base/memory.h"
#include "pinbad/sql/ast.h"

namespace pinbad::sql {

// A WHERE condition on one column or TAG() call, which it may mention more than once. Times are in UTC.
// Not thread-safe.
class Predicate {
 public:
  // `type` is that of the column or tag. All that it keeps is charged to `memory`; it does not refer to `condition`.
  // Throws Error if the condition is wrong, does not fit, or depends on anything else: another column, a subquery, an
  // aggregate, a variable, or a function such as NOW().
  Predicate(std::string_view condition, Type type, MemoryBudget& memory, const Clock& clock);
  Predicate(Predicate&&) noexcept;
  Predicate& operator=(Predicate&&) noexcept;
  ~Predicate();

  // Its value for this cell, which is as Cursor::get() gives it and may be NULL. Nothing if the value is NULL.
  // Throws Error where a SELECT would fail, and instead of working for more than some tens of milliseconds. It stays
  // usable after that. Its buffers may take a few KiB of `memory` even when that is full.
  [[nodiscard]] std::optional<bool> truth(const Value& cell);

 private:
  struct Bound;
  std::unique_ptr<Bound> bound_;
};

// The first column or TAG() call in `condition`; null if it has none.
[[nodiscard]] const ast::Expr* find_subject(const ast::Expr& condition);

// Text that parses back to `condition`, and is the same however that was spaced, commented and capitalised.
[[nodiscard]] std::string canonical_text(const ast::Expr& condition);

}  // namespace pinbad::sql
