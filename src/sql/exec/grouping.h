#pragma once

#include <vector>

#include "sql/exec/aggregate.h"
#include "sql/exec/join.h"
#include "sql/exec/sort.h"

namespace pinbad::sql {

// Expressions of one stage, copied row by row so that a later stage can read them.
class Carried {
 public:
  // What gives `expr`'s value after read() or load().
  [[nodiscard]] Expr* carry(Context& context, Expr* expr);
  // The reverse. Null unless carry() has given `expr`.
  [[nodiscard]] const Expr* origin_of(const Expr* expr) const;

  void read(Context& context);                                         // The current row of the stage before.
  void keep(Context& context) { keep_at(context, size()); }            // The row that was read last.
  void keep_at(Context& context, std::size_t row);                     // The same in place of an earlier one.
  void retain(Context& context, std::span<const std::uint32_t> rows);  // Forgets the others.
  void load(std::size_t row);
  [[gnu::always_inline]] void prefetch(std::size_t row) const { rows_->prefetch(row); }
  [[gnu::always_inline]] void prefetch_bytes(std::size_t row) const {  // Those that its values point at.
    for (const Value& value : (*rows_)[row]) {
      if (value.has_bytes()) __builtin_prefetch(value.text().data());
    }
  }
  [[nodiscard]] Inputs inputs() const { return inputs_of(exprs_); }
  void clear();  // The values are NULL until the next load().
  [[nodiscard]] std::size_t size() const { return rows_ ? rows_->size() : 0; }

 private:
  Exprs exprs_;
  std::vector<Slot*> slots_;
  std::vector<Value> row_;
  std::optional<MemoryRows> rows_;
};

// GROUP BY, or the one group of a SELECT that has aggregates without it.
class Grouping final : public Node {
 public:
  // Groups come in the order of their keys if `sorted`, and else as they were first met.
  Grouping(Context& context, const std::vector<SortExpr>& keys, bool rollup, bool sorted);

  // These give the current group's key, or its first value of an expression over rows.
  [[nodiscard]] Expr* key(std::size_t index) const { return key_slots_[index]; }
  [[nodiscard]] Expr* first(Expr* expr);
  // The expression over rows of which `expr` is the key. Null if it is no key, or a ROLLUP sums over it.
  [[nodiscard]] Expr* key_behind(const Expr* expr) const;
  [[nodiscard]] bool has_keys() const { return !keys_.empty(); }

  void add(Aggregate* aggregate) { aggregates_.push_back(aggregate); }

  // Calls `proceed` on each group of the join's rows.
  void run(Join& join, const Proceed& proceed);

 private:
  void gather(Join& join);
  template <typename PlaceOf>
  void gather_by(Join& join, const Exprs& exprs, PlaceOf place_of);
  void gather_with_cache(Join& join, const Exprs& probes);
  void offer_sums(Join& join) const;
  void open_group();
  void accumulate(KeyTable::Place place);
  void accumulate_rollup();
  void load(std::size_t group);

  Context& context_;
  Exprs keys_;
  std::vector<Slot*> key_slots_;
  Exprs stands_for_;  // What each key replaces in later stages. With ROLLUP, even a quotient that it has rounded.
  bool rollup_;
  // With ROLLUP a key also says, for each of its parts, whether that is rolled up. Those flags follow the parts.
  std::vector<Value> key_;
  std::vector<SortKey> order_;
  KeyTable groups_;
  Carried firsts_;
  std::vector<Aggregate*> aggregates_;
};

}  // namespace pinbad::sql
