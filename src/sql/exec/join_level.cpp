#include "sql/exec/join_level.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "pinbad/base/text_word.h"
#include "sql/expr/call.h"
#include "sql/values/compare.h"
#include "sql/values/decimal.h"

namespace pinbad::sql {
namespace {

// An index costs several scans to build, so a table that is read once or twice gets none. That of a huge table may not
// fit in query_memory, so it waits until scanning has clearly become the worse choice.
std::uint64_t scans_before_index(const RowSource& source) {
  constexpr std::uint64_t kHugeRows = 2'000'000;
  return source.rows->estimated_count() > kHugeRows ? 16 : 2;
}

// The test of an integer column that lets through at least what the comparison with `value` does.
std::optional<Constraint> integer_constraint(std::size_t column, Comparison comparison, const Value& value) {
  if (value.type() == Type::integer) return Constraint{column, comparison, value};
  // Several integers equal a double this large.
  if (std::abs(to_real(value)) >= (value.type() == Type::real ? 0x1p53 : 9e18)) return std::nullopt;
  const bool round_up = comparison == Comparison::less || comparison == Comparison::greater_or_equal;
  const Decimal exact = value.type() == Type::real
                            ? decimal::from_real(round_up ? std::ceil(value.real()) : std::floor(value.real()))
                            : to_decimal(value);
  const Decimal whole = decimal::round(exact, 0, round_up ? decimal::Rounding::up : decimal::Rounding::down);
  return Constraint{column, comparison, Value::of_integer(static_cast<std::int64_t>(whole.digits))};
}

// The Unix times that may be shown as `civil`: a range, since cells are cut to `unit` and zones repeat hours.
std::pair<std::int64_t, std::int64_t> unix_range(const temporal::Zone& zone, std::int64_t civil, std::int64_t unit) {
  const std::int64_t offset_before = zone.to_civil(civil - temporal::kDay) - (civil - temporal::kDay);
  const std::int64_t offset_after = zone.to_civil(civil + temporal::kDay) - (civil + temporal::kDay);
  return {civil - std::max(offset_before, offset_after),
          temporal::floor_to(civil, unit) + unit - 1 - std::min(offset_before, offset_after)};
}

// Moves the rows whose text at `slot` may equal `wanted` to the front, and returns those. It looks at the first sixteen
// bytes, and lets through whatever is not ASCII.
std::span<const Value*> sift_texts(std::span<const Value*> rows, std::size_t slot, std::string_view wanted) {
  // A text that ends sooner may still be equal, if the rest is spaces. So this takes spaces and zeros for the same.
  constexpr std::uint64_t kNoCase = ~(0x20 * kEachByte);
  const auto words_of = [](std::string_view text) {
    return std::pair(text.empty() ? 0 : word_at(text, 0), text.size() > 8 ? word_at(text, 8) : 0);
  };
  const auto [first, second] = words_of(wanted);
  if (!is_ascii(first | second)) return rows;
  std::size_t count = 0;
  for (const Value* row : rows) {
    const auto [own_first, own_second] = words_of(row[slot].is_null() ? std::string_view() : row[slot].text());
    rows[count] = row;
    count += static_cast<std::size_t>((((own_first ^ first) | (own_second ^ second)) & kNoCase) == 0) |
             static_cast<std::size_t>(!is_ascii(own_first | own_second));
  }
  return rows.first(count);
}

// The same for any constraint.
std::span<const Value*> sift(std::span<const Value*> rows, std::size_t slot, const Constraint& constraint) {
  using enum Comparison;
  if (constraint.comparison == equal && constraint.value.type() == Type::text)
    return sift_texts(rows, slot, constraint.value.text());
  const Comparison comparison = constraint.comparison;
  const int least = comparison == greater ? 1 : comparison == greater_or_equal || comparison == equal ? 0 : -1;
  const int most = comparison == less ? -1 : comparison == less_or_equal || comparison == equal ? 0 : 1;
  const Value value = constraint.value;
  std::size_t count = 0;
  for (const Value* row : rows) {
    const int order = compare(row[slot], value, Collation::general);
    rows[count] = row;
    count += static_cast<std::size_t>(order >= least) & static_cast<std::size_t>(order <= most);
  }
  return rows.first(count);
}

// The same for a test of one text column. It lets through the rows whose texts it has not been asked about yet.
std::span<const Value*> sift(std::span<const Value*> rows, std::size_t slot, const Call& test) {
  const TextCache<Value>* results = test.results_by_text();
  if (results == nullptr) return rows;
  const TextNumbers::Run numbers = test.context.text_numbers().of(rows, slot);
  std::size_t count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Value* result = results->find(numbers[i]);
    rows[count] = rows[i];
    count += static_cast<std::size_t>(result == nullptr || is_true(*result));
  }
  return rows.first(count);
}

}  // namespace

JoinLevel::Index::Index(Context& context, const Exprs& by, std::size_t width)
    : keys(context, collations_of(by)), rows(width, &context), first(&context), next(&context) {}

JoinLevel::JoinLevel(Context& context, RowSource& source, Access access)
    : context_(context),
      source_(source),
      access_(std::move(access)),
      key_(access_.keys.size()),
      nulls_(std::max<std::size_t>(1, source.query != nullptr ? source.column_count() : source.refs.size())) {
  context.charge(nulls_.size() * sizeof(Value));
  if (source.query != nullptr) return;
  context.charge(source.rows->cursor_bytes());
  source.cursor = source.rows->cursor();
}

bool JoinLevel::stream(const Proceed& proceed) {
  constexpr std::size_t kSiftedColumnsMax = 5;  // A run has all of them, for the rows that fail too.
  if (source_.outer || (starts_ > 0 && !source_.correlated)) return false;
  const auto offer_row = [&] { return !all_true(access_.conditions) || proceed(); };
  if (source_.query != nullptr) {
    ++starts_;
    source_.run_query(offer_row);
    return true;
  }
  if (!context_.takes_shortcuts() || source_.refs.size() > kSiftedColumnsMax || !gives_runs()) return false;
  sift_runs([&](std::span<const Value*> rows) {
    return std::ranges::all_of(rows, [&](const Value* row) {
      source_.stored = row;
      return offer_row();
    });
  });
  return true;
}

bool JoinLevel::scan_runs(const RunConsumer& consume) {
  if (!gives_runs()) return false;
  sift_runs([&](std::span<const Value*> rows) {
    std::size_t count = 0;
    for (const Value* row : rows) {
      source_.stored = rows[count] = row;
      count += access_.conditions.empty() || all_true(access_.conditions) ? 1 : 0;
    }
    consume({source_, rows.first(count)});
    return true;
  });
  return true;
}

bool JoinLevel::gives_runs() const {
  const bool is_scan = source_.query == nullptr && access_.keys.empty() && access_.listed == nullptr;
  return is_scan && !source_.refs.empty() && std::ranges::all_of(source_.refs, [this](const ColumnRef* ref) {
           return ref->column != ColumnRef::kTag && source_.cursor->gives_runs(ref->column);
         });
}

// Gives `visit` the rows of each run that pass the constraints, until it returns false. Testing those in a loop costs a
// fraction of what evaluating a condition does.
void JoinLevel::sift_runs(const std::function<bool(std::span<const Value*>)>& visit) {
  start();
  const std::size_t width = source_.refs.size();
  std::vector<std::pair<std::size_t, const Call*>> text_tests;  // With the slot of the text that decides each.
  for (const Expr* condition : access_.conditions) {
    const auto* test = dynamic_cast<const Call*>(condition);
    const std::optional<std::size_t> slot = RowRun{source_}.slot_of(condition->decided_by);
    if (test != nullptr && slot && test->decided_by->domain.type == Type::text) text_tests.emplace_back(*slot, test);
  }
  std::pmr::vector<Value> cells(&context_);
  std::array<const Value*, TextNumbers::kRunMax> places;  // NOLINT(*-member-init): filled as far as it is read.
  for (std::size_t size = 0; mode_ == Mode::cursor && (size = source_.cursor->next_run(TextNumbers::kRunMax)) > 0;) {
    context_.tick(size * (width + constraints_.size()));
    cells.resize(size * width);
    for (ColumnRef* ref : source_.refs) ref->read_run(&cells[ref->slot], width, size);
    for (std::size_t i = 0; i < size; ++i) places[i] = &cells[i * width];
    std::span rows = std::span(places).first(size);
    for (const Constraint& constraint : constraints_) {
      const ColumnRef* ref = source_.column(constraint.column);
      if (ref->domain.type != Type::datetime) rows = sift(rows, ref->slot, constraint);
    }
    for (const auto& [slot, test] : text_tests) rows = sift(rows, slot, *test);
    if (!visit(rows)) break;
  }
  source_.stored = nullptr;
}

void JoinLevel::start() {
  matched_ = false;
  context_.tick();
  ++starts_;
  // A query cannot be walked by a cursor, so its rows always go into an index, if only one without keys.
  if (source_.query == nullptr && (access_.keys.empty() || starts_ <= scans_before_index(source_)))
    return start_scan(false);
  if (!index_) build_index();
  const auto key = eval_all(context_, access_.probe, key_) ? index_->keys.find(key_) : std::nullopt;
  position_ = key ? index_->first[*key] : kEnd;
  mode_ = Mode::chain;
}

// An index outlasts the current rows of other tables, so only constant bounds apply to it.
void JoinLevel::start_scan(bool for_index) {
  position_ = 0;
  source_.stored = nullptr;
  constraints_.clear();
  mode_ = Mode::finished;
  for (const ColumnBound& bound : access_.bounds) {
    if ((!for_index || bound.value->inputs.none()) && !add_constraints(bound)) return;
  }
  mode_ = access_.listed != nullptr ? Mode::list : Mode::cursor;
  if (mode_ == Mode::cursor) source_.cursor->start(constraints_);
}

// Returns false if no row can pass.
bool JoinLevel::add_constraints(const ColumnBound& bound) {
  const Value value = bound.value->eval();
  if (value.is_null()) return false;
  const ColumnRef& ref = *bound.ref;
  if (ref.domain.type == Type::datetime) {
    const auto [low, high] = unix_range(context_.zone(), value.civil_micros(), temporal::unit_of(ref.domain.decimals));
    const bool is_lower = bound.comparison == Comparison::greater || bound.comparison == Comparison::greater_or_equal;
    if (is_lower || bound.comparison == Comparison::equal)
      constraints_.push_back({ref.column, Comparison::greater_or_equal, Value::of_integer(low)});
    if (!is_lower) constraints_.push_back({ref.column, Comparison::less_or_equal, Value::of_integer(high)});
  } else if (ref.domain.type != Type::integer) {
    constraints_.push_back({ref.column, bound.comparison, value});
  } else if (const auto constraint = integer_constraint(ref.column, bound.comparison, value)) {
    constraints_.push_back(*constraint);
  }
  return true;
}

void JoinLevel::build_index() {
  Index& index = index_.emplace(context_, access_.keys, nulls_.size());
  Exprs own_conditions;
  std::ranges::copy_if(access_.conditions, std::back_inserter(own_conditions), [this](const Expr* condition) {
    return condition->inputs.tables == source_.bit && !condition->inputs.state && !condition->inputs.chance;
  });
  std::pmr::vector<std::uint32_t> last(&context_);
  std::vector<Value> row(nulls_.size());
  const auto add_row = [&] {
    context_.tick();
    if (!all_true(own_conditions) || !eval_all(context_, access_.keys, key_)) return;
    const auto number = static_cast<std::uint32_t>(index.rows.size());
    for (ColumnRef* ref : source_.refs) row[ref->slot] = ref->eval();
    index.rows.add(row);
    index.next.push_back(kEnd);
    if (const auto [key, is_new] = index.keys.insert(key_); is_new) {
      index.first.push_back(number);
      last.push_back(number);
    } else {
      index.next[std::exchange(last[key], number)] = number;
    }
  };
  if (source_.query == nullptr) {
    for (start_scan(true); advance();) add_row();
    return;
  }
  source_.run_query([&] {
    add_row();
    return true;
  });
}

bool JoinLevel::advance() {
  switch (mode_) {
    case Mode::cursor:
      return source_.cursor->next();
    case Mode::list:
      return advance_in_list();
    case Mode::chain:
      if (position_ == kEnd) return false;
      source_.stored = index_->rows[position_].data();
      position_ = index_->next[position_];
      return true;
    default:
      return false;
  }
}

bool JoinLevel::advance_in_list() {
  while (true) {
    context_.tick();
    if (position_ > 0 && source_.cursor->next()) {
      // A cursor may give other rows too, and those would come again with their own value.
      if (compare(access_.listed->eval(), access_.list[position_ - 1], Collation::general) == 0) return true;
    } else if (position_ < access_.list.size()) {
      constraints_.push_back({access_.listed->column, Comparison::equal, access_.list[position_++]});
      source_.cursor->start(constraints_);
      constraints_.pop_back();
    } else {
      return false;
    }
  }
}

bool JoinLevel::next_or_nulls() {
  while (next_match()) {
    matched_ = true;
    if (all_true(access_.filters)) return true;
  }
  mode_ = Mode::finished;
  if (std::exchange(matched_, true)) return false;
  source_.stored = nulls_.data();
  return all_true(access_.filters);
}

}  // namespace pinbad::sql
