#pragma once

#include <cstddef>

#include "sql/expr/expr.h"

namespace pinbad::sql {

// `tested IN (constants)`, as a binary search. It takes 16 bytes for each value, since a view keeps it for good.
class InList final : public Expr {
 public:
  // `converted` is the tested value, ready to be compared in `type`.
  InList(Context& context, Expr* converted, std::span<Expr* const> constants, Type type);

  Value eval() override;

  Expr* const tested;
  std::pmr::vector<Value> values;  // Sorted, and without NULL.

 private:
  [[nodiscard]] bool is_before(const Value& a, const Value& b) const;

  Context& context_;
  std::pmr::string bytes_;
  bool has_null_ = false;
};

// `args` is the tested value and then the list. The list's nodes, from number `first_list_node` on, may be destroyed.
[[nodiscard]] Expr* make_in_list(Context& context, Exprs args, std::size_t first_list_node);

}  // namespace pinbad::sql
