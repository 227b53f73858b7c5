#include "sql/exec/subquery.h"

#include <algorithm>
#include <utility>

#include "pinbad/base/assert.h"
#include "sql/exec/key_table.h"
#include "sql/functions/functions.h"
#include "sql/values/compare.h"

namespace pinbad::sql {
namespace {

// Remembers what `compute` gave for each combination of `keys`, which are all that it depends on.
class Memo final : public Expr {
 public:
  Memo(Context& context, const Domain& result, Exprs keys, std::function<Value()> compute)
      : context_(context),
        compute_(std::move(compute)),
        keys_(std::move(keys)),
        key_(keys_.size()),
        seen_(context, std::vector(keys_.size(), Collation::binary)),
        results_(1, &context) {
    domain = result;
    domain.nullable = true;
    inputs = inputs_of(keys_);
  }

  Value eval() override {
    constexpr std::size_t kEntriesMax = 1U << 16U;
    if (keys_.empty() && results_.size() == 1) return results_[0][0];
    eval_all(context_, keys_, key_);
    if (const std::optional<std::size_t> known = seen_.find(key_)) return results_[*known][0];
    if (seen_.size() == kEntriesMax || (!keys_.empty() && !context_.takes_shortcuts())) return compute_();
    seen_.insert(key_);
    results_.add({compute_()});
    return results_[results_.size() - 1][0];
  }

 private:
  Context& context_;
  std::function<Value()> compute_;
  Exprs keys_;
  std::vector<Value> key_;
  KeyTable seen_;
  MemoryRows results_;
};

bool satisfies(int order, Operator comparison) {
  using enum Operator;
  if (order == 0) return comparison == equal || comparison == less_or_equal || comparison == greater_or_equal;
  if (order < 0) return comparison == not_equal || comparison == less || comparison == less_or_equal;
  return comparison == not_equal || comparison == greater || comparison == greater_or_equal;
}

// Compares a row with any or all of the distinct rows of a query. Only `= ANY`, which is IN, takes several columns.
class SetTest final : public Expr {
 public:
  SetTest(Context& context, const Exprs& tested, Operator comparison, bool all, const Subquery& subquery)
      : context_(context),
        comparison_(comparison),
        all_(all),
        query_(*subquery.query),
        correlated_(!subquery.references.empty()),
        row_(tested.size()) {
    PINBAD_ASSERT(tested.size() == query_.columns.size());
    for (std::size_t i = 0; i < tested.size(); ++i) {
      const Domain& member = query_.columns[i].domain;
      const Type type = comparison_type(tested[i]->domain.type, member.type);
      const Collation collation = std::max(tested[i]->domain.collation, member.collation);
      Expr* left = as_compared(context, tested[i], member);
      Expr* right = as_compared(context, slots_.emplace_back(context.make<Slot>(member)), tested[i]->domain);
      tested_.push_back(with_collation(context, coerce_to_compare(context, left, type), collation));
      members_.push_back(coerce_to_compare(context, right, type));
    }
    domain = Domain::of(Type::integer);
    inputs = inputs_of(tested_);
  }

  Value eval() override {
    if (correlated_ || !set_) fill();
    const bool complete = eval_all(context_, tested_, row_);
    return comparison_ == Operator::equal && !all_ ? test_membership(complete) : test_ends(complete);
  }

 private:
  [[nodiscard]] int order(const Value& a, const Value& b, std::size_t column = 0) const {
    return compare(a, b, tested_[column]->domain.collation);
  }

  void fill() {
    set_.emplace(context_, collations_of(tested_));
    has_null_ = false;
    least_ = greatest_ = {};
    query_.run([this](std::span<const Value> row) {
      for (std::size_t i = 0; i < row.size(); ++i) slots_[i]->value = row[i];
      const bool complete = eval_all(context_, members_, row_);
      has_null_ |= !complete;
      if (!set_->insert(row_).is_new || !complete) return true;
      const Value kept = set_->keys()[set_->size() - 1][0];
      if (least_.is_null() || order(kept, least_) < 0) least_ = kept;
      if (order(kept, greatest_) > 0) greatest_ = kept;
      return true;
    });
  }

  // `complete` says that the row has no NULL. Where NULLs hide whether it equals some member, the answer is NULL.
  Value test_membership(bool complete) {
    if (complete && set_->find(row_)) return of_bool(true);
    if (complete && (!has_null_ || row_.size() == 1)) return has_null_ ? Value() : of_bool(false);
    for (std::size_t index = 0; index < set_->size(); ++index) {
      context_.tick();
      const std::span<const Value> member = set_->keys()[index];
      std::size_t i = 0;
      while (i < row_.size() && (row_[i].is_null() || member[i].is_null() || order(row_[i], member[i], i) == 0)) ++i;
      if (i == row_.size()) return {};
    }
    return of_bool(false);
  }

  // Every other comparison with a whole set is decided by its least and greatest members.
  Value test_ends(bool complete) {
    if (set_->size() == 0) return of_bool(all_);
    if (!complete || least_.is_null()) return {};
    for (const Value& member : {least_, greatest_}) {
      if (satisfies(order(row_[0], member), comparison_) != all_) return of_bool(!all_);
    }
    return has_null_ ? Value() : of_bool(all_);
  }

  Context& context_;
  Operator comparison_;
  bool all_;
  Query& query_;
  bool correlated_;
  Exprs tested_;              // Converted for the comparison.
  std::vector<Slot*> slots_;  // Hold the query's row,
  Exprs members_;             // which these convert likewise.
  std::vector<Value> row_;
  std::optional<KeyTable> set_;
  bool has_null_ = false;
  Value least_;
  Value greatest_;
};

}  // namespace

Expr* make_scalar(Context& context, const Subquery& subquery) {
  PINBAD_ASSERT(subquery.query->columns.size() == 1);
  const auto only_value = [query = subquery.query, rows = std::make_shared<MemoryRows>(1, &context)] {
    rows->clear();
    query->run([&](std::span<const Value> row) {
      if (rows->size() > 0) throw Error(ErrorCode::subquery_rows, "Subquery returns more than 1 row");
      rows->add(row);
      return true;
    });
    return rows->size() > 0 ? (*rows)[0][0] : Value();
  };
  Expr* scalar = context.make<Memo>(context, subquery.query->columns[0].domain, subquery.references, only_value);
  scalar->hides_digits = subquery.query->columns[0].hides_digits;
  return scalar;
}

Expr* make_exists(Context& context, const Subquery& subquery) {
  return context.make<Memo>(context, Domain::of(Type::integer), subquery.references, [query = subquery.query] {
    bool found = false;
    query->run([&](std::span<const Value>) { return !(found = true); });
    return of_bool(found);
  });
}

Expr* make_quantified(Context& context, Exprs tested, Operator comparison, bool all, const Subquery& subquery) {
  if (all && comparison == Operator::not_equal)
    return make_call(context, Operator::logical_not,
                     {make_quantified(context, std::move(tested), Operator::equal, false, subquery)});
  Expr* test = context.make<SetTest>(context, tested, comparison, all, subquery);
  if (subquery.references.empty()) return test;
  tested.insert(tested.end(), subquery.references.begin(), subquery.references.end());
  return context.make<Memo>(context, test->domain, std::move(tested), [test] { return test->eval(); });
}

}  // namespace pinbad::sql
