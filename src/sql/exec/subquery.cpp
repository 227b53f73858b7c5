#include "sql/exec/subquery.h"

#include <algorithm>
#include <utility>

#include "sql/exec/key_table.h"
#include "sql/expr/call.h"
#include "sql/functions/functions.h"
#include "sql/values/compare.h"

namespace pinbad::sql {
namespace {

Inputs inputs_of(const Exprs& exprs) {
  Inputs inputs;
  for (const Expr* expr : exprs) inputs |= expr->inputs;
  return inputs;
}

// Remembers what `inner` gave for each combination of `keys`, which are all that it depends on.
class Memo final : public Expr {
 public:
  Memo(Context& context, Expr* inner, Exprs keys)
      : context_(context),
        inner_(inner),
        keys_(std::move(keys)),
        key_(keys_.size()),
        seen_(context, std::vector(keys_.size(), Collation::binary)),
        results_(1, &context) {
    shape = inner->shape;
    inputs = inputs_of(keys_);
  }

  Value eval() override {
    constexpr std::size_t kEntriesMax = 1U << 16U;
    if (keys_.empty() && results_.size() == 1) return results_[0][0];
    eval_all(context_, keys_, key_);
    if (const std::optional<std::size_t> known = seen_.find(key_)) return results_[*known][0];
    if (seen_.size() == kEntriesMax) return inner_->eval();
    seen_.insert(key_);
    results_.add({inner_->eval()});
    return results_[results_.size() - 1][0];
  }

 private:
  Context& context_;
  Expr* inner_;
  Exprs keys_;
  std::vector<Value> key_;
  KeyTable seen_;
  MemoryRows results_;
};

class Scalar final : public Expr {
 public:
  Scalar(Context& context, Query& query) : query_(query), row_(1, &context) {
    shape = query.columns[0].shape;
    shape.nullable = true;
  }

  Value eval() override {
    row_.clear();
    query_.run([this](std::span<const Value> row) {
      if (row_.size() > 0) throw Error(ErrorCode::subquery_rows, "Subquery returns more than 1 row");
      row_.add(row);
      return true;
    });
    return row_.size() > 0 ? row_[0][0] : Value();
  }

 private:
  Query& query_;
  MemoryRows row_;
};

class Exists final : public Expr {
 public:
  explicit Exists(Query& query) : query_(query) { shape = Shape::of(Type::integer); }

  Value eval() override {
    bool found = false;
    query_.run([&](std::span<const Value>) { return !(found = true); });
    return of_bool(found);
  }

 private:
  Query& query_;
};

// Tests a row against the distinct rows of a query.
class SetTest : public Expr {
 public:
  // `tested` and `members` are ready to be compared. `members` are evaluated with the query's row in `slots`.
  struct Parts {
    Exprs tested;
    std::vector<Slot*> slots;
    Exprs members;
    const Subquery* subquery = nullptr;
  };

  SetTest(Context& context, Parts parts)
      : context_(context),
        tested_(std::move(parts.tested)),
        row_(tested_.size()),
        set_(context, collations_of(tested_)),
        slots_(std::move(parts.slots)),
        members_(std::move(parts.members)),
        query_(parts.subquery->query),
        correlated_(!parts.subquery->references.empty()) {
    shape = Shape::of(Type::integer);
    inputs = inputs_of(tested_);
  }

  Value eval() final {
    if (correlated_ || !std::exchange(filled_, true)) fill();
    return test(eval_all(context_, tested_, row_));
  }

  void add(std::span<const Value> member) {
    if (!set_.insert(member).is_new) return;
    has_null_ |= std::ranges::any_of(member, &Value::is_null);
    added(set_.size() - 1);
  }

 protected:
  virtual Value test(bool complete) = 0;  // `complete` says that the row has no NULL.
  virtual void added(std::size_t /*index*/) {}

  Context& context_;
  Exprs tested_;
  std::vector<Value> row_;
  KeyTable set_;
  bool has_null_ = false;

 private:
  void fill() {
    set_.clear();
    has_null_ = false;
    query_->run([this](std::span<const Value> row) {
      for (std::size_t i = 0; i < row.size(); ++i) slots_[i]->value = row[i];
      eval_all(context_, members_, row_);
      add(row_);
      return true;
    });
  }

  std::vector<Slot*> slots_;
  Exprs members_;
  Query* query_;
  bool correlated_;
  bool filled_ = false;
};

class In final : public SetTest {
 public:
  using SetTest::SetTest;

 private:
  Value test(bool complete) override {
    if (complete && set_.find(row_)) return of_bool(true);
    if (complete && !has_null_) return of_bool(false);
    if (complete && row_.size() == 1) return {};
    for (std::size_t i = 0; i < set_.size(); ++i) {
      context_.tick();
      if (may_equal(set_.keys()[i])) return {};
    }
    return of_bool(false);
  }

  [[nodiscard]] bool may_equal(std::span<const Value> member) const {
    for (std::size_t i = 0; i < row_.size(); ++i) {
      if (!row_[i].is_null() && !member[i].is_null() && compare(row_[i], member[i], tested_[i]->shape.collation) != 0)
        return false;
    }
    return true;
  }
};

// Other than = ANY and <> ALL, a comparison with a whole set is decided by its least and greatest members.
class Quantified final : public SetTest {
 public:
  Quantified(Context& context, Parts parts, std::string_view comparison, bool all)
      : SetTest(context, std::move(parts)), comparison_(comparison), all_(all) {}

 private:
  [[nodiscard]] int order(const Value& a, const Value& b) const { return compare(a, b, tested_[0]->shape.collation); }

  void added(std::size_t index) override {
    const Value member = set_.keys()[index][0];
    if (index == 0) least_ = greatest_ = member;
    if (member.is_null()) return;
    if (least_.is_null() || order(member, least_) < 0) least_ = member;
    if (order(member, greatest_) > 0) greatest_ = member;
  }

  Value test(bool complete) override {
    if (set_.size() == 0) return of_bool(all_);
    if (!complete || least_.is_null()) return {};
    for (const Value& member : {least_, greatest_}) {
      if (order_satisfies(comparison_, order(row_[0], member)) != all_) return of_bool(!all_);
    }
    return has_null_ ? Value() : of_bool(all_);
  }

  std::string comparison_;
  bool all_;
  Value least_;
  Value greatest_;
};

SetTest::Parts parts_for(Context& context, const Exprs& tested, const Subquery& subquery) {
  SetTest::Parts parts{.subquery = &subquery};
  for (std::size_t i = 0; i < tested.size(); ++i) {
    const Shape& member = subquery.query->columns[i].shape;
    const Type type = comparison_type(tested[i]->shape.type, member.type);
    const Collation collation = std::max(tested[i]->shape.collation, member.collation);
    parts.tested.push_back(with_collation(context, coerce_to_compare(context, tested[i], type), collation));
    parts.slots.push_back(context.make<Slot>(member));
    parts.members.push_back(coerce_to_compare(context, parts.slots.back(), type));
  }
  return parts;
}

Expr* remembered(Context& context, Expr* test, Exprs tested, const Subquery& subquery) {
  if (subquery.references.empty()) return test;
  tested.insert(tested.end(), subquery.references.begin(), subquery.references.end());
  return context.make<Memo>(context, test, std::move(tested));
}

}  // namespace

Expr* make_scalar(Context& context, const Subquery& subquery) {
  return context.make<Memo>(context, context.make<Scalar>(context, *subquery.query), subquery.references);
}

Expr* make_exists(Context& context, const Subquery& subquery) {
  return context.make<Memo>(context, context.make<Exists>(*subquery.query), subquery.references);
}

Expr* make_in(Context& context, Exprs tested, const Subquery& subquery) {
  Expr* in = context.make<In>(context, parts_for(context, tested, subquery));
  return remembered(context, in, std::move(tested), subquery);
}

Expr* make_quantified(Context& context, Expr* tested, std::string_view comparison, bool all, const Subquery& subquery) {
  if (comparison == (all ? "<>" : "=")) {
    Expr* in = make_in(context, {tested}, subquery);
    return all ? make_call(context, "not", {in}) : in;
  }
  return remembered(context, context.make<Quantified>(context, parts_for(context, {tested}, subquery), comparison, all),
                    {tested}, subquery);
}

}  // namespace pinbad::sql
