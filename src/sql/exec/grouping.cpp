#include "sql/exec/grouping.h"

#include <algorithm>
#include <utility>

#include "sql/expr/result_cache.h"

namespace pinbad::sql {
namespace {

using GroupCache = ResultCache<std::uint32_t>;

std::vector<Collation> key_collations(const std::vector<SortExpr>& keys, bool rollup) {
  std::vector<Collation> collations(keys.size() * (rollup ? 2 : 1));
  for (std::size_t i = 0; i < keys.size(); ++i) collations[i] = keys[i].expr->domain.collation;
  return collations;
}

// What tells a row's group without computing any text: each key, or for a text the column that decides it. Empty if
// there is no such list, or if the rows are too few to make up for clearing a cache.
Exprs probes_for(const Exprs& keys, const Join& join) {
  constexpr double kRowsMin = 5000;
  if (keys.size() > GroupCache::kWidthMax || join.estimated_rows() < kRowsMin) return {};
  Exprs probes = keys;
  bool has_text = false;
  for (Expr*& probe : probes) {
    if (probe->domain.type != Type::text && probe->domain.type != Type::histogram) continue;
    probe = probe->decided_by;
    if (probe == nullptr) return {};
    has_text = true;
  }
  return has_text ? probes : Exprs();
}

}  // namespace

Expr* Carried::carry(Context& context, Expr* expr) {
  context.tick(exprs_.size());
  if (const auto known = std::ranges::find(exprs_, expr); known != exprs_.end()) return slots_[known - exprs_.begin()];
  exprs_.push_back(expr);
  row_.emplace_back();
  Slot* slot = slots_.emplace_back(context.make<Slot>(expr->domain));
  slot->hides_digits = expr->hides_digits;
  return slot;
}

void Carried::read(Context& context) {
  eval_all(context, exprs_, row_);
  for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i]->value = row_[i];
}

void Carried::keep_at(Context& context, std::size_t row) {
  if (!rows_) rows_.emplace(exprs_.size(), &context);
  rows_->set(row, row_);
}

void Carried::retain(Context& context, std::span<const std::uint32_t> rows) {
  MemoryRows retained(exprs_.size(), &context);
  for (const std::uint32_t row : rows) retained.add((*rows_)[row]);
  rows_ = std::move(retained);
}

const Expr* Carried::origin_of(const Expr* expr) const {
  const auto slot = std::ranges::find(slots_, expr);
  return slot == slots_.end() ? nullptr : exprs_[slot - slots_.begin()];
}

void Carried::load(std::size_t row) {
  for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i]->value = (*rows_)[row][i];
}

void Carried::clear() {
  rows_.reset();
  for (Slot* slot : slots_) slot->value = {};
}

Grouping::Grouping(Context& context, const std::vector<SortExpr>& keys, bool rollup, bool sorted)
    : context_(context),
      rollup_(rollup),
      key_(keys.size() * (rollup ? 2 : 1)),
      groups_(context, key_collations(keys, rollup)) {
  for (const SortExpr& key : keys) {
    if (rollup) order_.push_back({keys.size() + keys_.size()});
    if (sorted || rollup) order_.push_back({keys_.size(), key.expr->domain.collation, key.descending});
    keys_.push_back(as_shown(context, key.expr));
    stands_for_.push_back(rollup ? key.expr : keys_.back());
    key_slots_.push_back(context.make<Slot>(key.expr->domain));
    key_slots_.back()->domain.nullable |= rollup;
  }
}

Expr* Grouping::first(Expr* expr) {
  if (const auto same = std::ranges::find(stands_for_, expr); same != stands_for_.end())
    return key_slots_[same - stands_for_.begin()];
  Expr* carried = firsts_.carry(context_, expr);
  carried->domain.nullable |= keys_.empty();
  return carried;
}

Expr* Grouping::key_behind(const Expr* expr) const {
  const auto slot = std::ranges::find(key_slots_, expr);
  return rollup_ || slot == key_slots_.end() ? nullptr : keys_[slot - key_slots_.begin()];
}

void Grouping::open_group() {
  firsts_.read(context_);
  firsts_.keep(context_);
  for (Aggregate* aggregate : aggregates_) aggregate->add_group();
}

inline void Grouping::accumulate(KeyTable::Place place) {
  if (place.is_new) open_group();
  context_.tick(aggregates_.size());
  for (Aggregate* aggregate : aggregates_) aggregate->accumulate(place.index);
}

// `place_of` gives the group of a row from the values of `exprs`, and the number of the first if that is known.
template <typename PlaceOf>
void Grouping::gather_by(Join& join, const Exprs& exprs, PlaceOf place_of) {
  std::vector<std::size_t> groups;
  const auto gather_run = [&](const RowRun& run) {
    const auto only_key = exprs.size() == 1 ? run.slot_of(exprs[0]) : std::nullopt;
    const TextNumbers::Run numbers = run.numbers_of(context_, exprs.empty() ? nullptr : exprs[0]);
    groups.resize(run.rows.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      run.source.stored = run.rows[i];
      if (!only_key) eval_all(context_, exprs, key_);
      const KeyTable::Place place =
          only_key ? place_of(std::span(run.rows[i] + *only_key, 1), numbers[i]) : place_of(key_, numbers[i]);
      if (place.is_new) open_group();
      groups[i] = place.index;
    }
    for (Aggregate* aggregate : aggregates_) aggregate->accumulate(run, groups);
  };
  if (join.scan_runs(gather_run)) return;
  join.run([&] {
    eval_all(context_, exprs, key_);
    accumulate(place_of(key_, kNoId));
    return true;
  });
}

// The cache spares computing text keys, and hashing and comparing them by their collation.
void Grouping::gather_with_cache(Join& join, const Exprs& probes) {
  constexpr unsigned kPlaceBits = 12;
  GroupCache known(context_, probes.size(), kPlaceBits, /*more_bits=*/3);
  gather_by(join, probes, [&](std::span<const Value> probe, std::uint32_t number) {
    const std::size_t groups_before = groups_.size();
    const std::size_t group = known.get(probe, number, [&] {
      for (std::size_t i = 0; i < keys_.size(); ++i) key_[i] = probes[i] == keys_[i] ? probe[i] : keys_[i]->eval();
      return static_cast<std::uint32_t>(groups_.insert(key_).index);
    });
    return KeyTable::Place{group, group == groups_before};
  });
}

void Grouping::offer_sums(Join& join) const {
  Inputs distinct = inputs_of(keys_);
  distinct |= firsts_.inputs();
  ColumnSet summed = 0;
  for (const Aggregate* aggregate : aggregates_) {
    if (aggregate->summed == 0) return;
    summed |= aggregate->summed;
  }
  if (!distinct.chance) join.allow_sums(distinct.columns, summed);
}

void Grouping::accumulate_rollup() {
  const std::size_t parts = keys_.size();
  eval_all(context_, keys_, key_);
  std::ranges::fill(std::span(key_).last(parts), Value());
  for (std::size_t kept = parts;; --kept) {
    accumulate(groups_.insert(key_));
    if (kept == 0) return;
    key_[kept - 1] = {};
    key_[parts + kept - 1] = of_bool(true);
  }
}

void Grouping::load(std::size_t group) {
  firsts_.load(group);
  for (std::size_t i = 0; i < keys_.size(); ++i) key_slots_[i]->value = groups_.keys()[group][i];
  for (Aggregate* aggregate : aggregates_) aggregate->group = group;
}

void Grouping::gather(Join& join) {
  groups_.clear();
  firsts_.clear();
  for (Aggregate* aggregate : aggregates_) aggregate->clear();
  offer_sums(join);
  using Key = std::span<const Value>;
  if (rollup_) {
    join.run([this] {
      accumulate_rollup();
      return true;
    });
  } else if (keys_.empty()) {
    gather_by(join, keys_, [this](Key, std::uint32_t) { return KeyTable::Place{0, firsts_.size() == 0}; });
  } else if (const Exprs probes = probes_for(keys_, join); !probes.empty()) {
    gather_with_cache(join, probes);
  } else {
    gather_by(join, keys_, [this](Key key, std::uint32_t number) { return groups_.insert(key, number); });
  }
}

void Grouping::run(Join& join, const Proceed& proceed) {
  gather(join);
  if (keys_.empty() && firsts_.size() == 0) {
    for (Aggregate* aggregate : aggregates_) aggregate->add_group();
    proceed();
    return;
  }
  const auto order =
      order_.empty() ? std::pmr::vector<std::uint32_t>(&context_) : sorted_order(context_, groups_.keys(), order_);
  for (std::size_t i = 0; i < firsts_.size(); ++i) {
    context_.tick();
    load(order.empty() ? i : order[i]);
    if (!proceed()) return;
  }
}

}  // namespace pinbad::sql
