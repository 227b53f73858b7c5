#include "sql/exec/window.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/format.h>

#include "sql/exec/leaders.h"
#include "sql/wording.h"

namespace pinbad::sql {
namespace {

// Where a row stands in its partition, from 0.
struct Position {
  std::int64_t size = 0;
  std::int64_t row = 0;
  std::int64_t peers_begin = 0;  // Its peers are the rows that sort equal to it.
  std::int64_t peers_end = 0;
  std::int64_t rank = 0;  // Among the distinct sort keys.
  std::int64_t frame_begin = 0;
  std::int64_t frame_end = 0;
};

// A function of a row's position and a constant: a number, or for `Type::null` the row at which to read its argument.
struct PositionFunction {
  std::string_view name;
  Type type;
  std::size_t arguments_min;
  std::size_t arguments_max;
  double (*compute)(const Position&, std::int64_t);
};

double real(std::int64_t number) { return static_cast<double>(number); }

double tile(const Position& p, std::int64_t tiles) {
  const std::int64_t small = p.size / std::max<std::int64_t>(tiles, 1);
  const std::int64_t larger = p.size % std::max<std::int64_t>(tiles, 1);  // The first tiles take one row more.
  return real(1 + (p.row < larger * (small + 1) ? p.row / (small + 1) : (p.row - larger) / small));
}

constexpr auto kPositionFunctions = std::to_array<PositionFunction>({
    {"row_number", Type::integer, 0, 0, [](const Position& p, std::int64_t) { return real(p.row + 1); }},
    {"rank", Type::integer, 0, 0, [](const Position& p, std::int64_t) { return real(p.peers_begin + 1); }},
    {"dense_rank", Type::integer, 0, 0, [](const Position& p, std::int64_t) { return real(p.rank + 1); }},
    {"ntile", Type::integer, 1, 1, tile},
    {"percent_rank", Type::real, 0, 0,
     [](const Position& p, std::int64_t) { return p.size > 1 ? real(p.peers_begin) / real(p.size - 1) : 0; }},
    {"cume_dist", Type::real, 0, 0, [](const Position& p, std::int64_t) { return real(p.peers_end) / real(p.size); }},
    {"lag", Type::null, 1, 3, [](const Position& p, std::int64_t by) { return real(p.row) - real(by); }},
    {"lead", Type::null, 1, 3, [](const Position& p, std::int64_t by) { return real(p.row) + real(by); }},
    {"first_value", Type::null, 1, 1,
     [](const Position& p, std::int64_t) { return p.frame_begin < p.frame_end ? real(p.frame_begin) : -1; }},
    {"last_value", Type::null, 1, 1,
     [](const Position& p, std::int64_t) { return p.frame_begin < p.frame_end ? real(p.frame_end - 1) : -1; }},
});

// Gives the values of a window's keys, for the current row or for one of a table's run.
class KeyReader {
 public:
  KeyReader(const Carried& rows, const Exprs& keys) : keys_(keys), values_(keys.size()) {
    for (const Expr* key : keys) {
      if (const ColumnRef* column = as_table_column(rows.origin_of(key))) slots_.push_back(column->slot);
    }
  }

  [[nodiscard]] std::span<const Value> current(Context& context) {
    eval_all(context, keys_, values_);
    return values_;
  }

  // Whether each key is just a column of a table, as of() requires.
  [[nodiscard]] bool is_in_runs() const { return slots_.size() == keys_.size(); }
  [[nodiscard]] std::span<const Value> of(const Value* row) {
    if (slots_.size() == 1) return {&row[slots_[0]], 1};
    for (std::size_t i = 0; i < slots_.size(); ++i) values_[i] = row[slots_[i]];
    return values_;
  }

 private:
  const Exprs& keys_;
  std::vector<std::size_t> slots_;
  std::vector<Value> values_;
};

}  // namespace

class WindowFunction final : public Expr {
 public:
  WindowFunction(Context& context, Carried& rows, WindowCall window)
      : context_(context), rows_(rows), frame_(window.frame), results_(&context), result_bytes_(0, &context) {
    inputs.state = true;
    for (const SortExpr& key : window.partition) partition_by.push_back(as_shown(context, key.expr));
    for (const SortExpr& key : window.order) {
      order_.push_back({order_by.size(), key.expr->domain.collation, key.descending});
      order_by.push_back(as_shown(context, key.expr));
    }
    if (is_aggregate(window.call.name)) {
      aggregate_ = make_aggregate(context, std::move(window.call));
      domain = aggregate_->domain;
      hides_digits = aggregate_->hides_digits;
    } else {
      choose_function(window.call);
    }
  }

  Value eval() override { return results_[row]; }

  // Whether it is ROW_NUMBER or RANK, by keys that are the same whenever they are computed.
  [[nodiscard]] bool is_rank() const {
    return function_ != nullptr && (function_->name == "row_number" || function_->name == "rank") &&
           !inputs_of(partition_by).chance && !inputs_of(order_by).chance;
  }
  [[nodiscard]] Leaders leaders(double count) const { return {context_, order_, count, function_->name == "rank"}; }

  void compute() {
    MemoryRows keys(order_by.size(), &context_);
    KeyTable partitions(context_, collations_of(partition_by));
    std::pmr::vector<std::uint32_t> partition_of(rows_.size(), &context_);
    KeyReader order_key(rows_, order_by);
    KeyReader partition_key(rows_, partition_by);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      load(i);
      keys.add(order_key.current(context_));
      partition_of[i] = static_cast<std::uint32_t>(partitions.insert(partition_key.current(context_)).index);
    }
    auto [rows, ends] = sort_by_partition(std::move(partition_of), partitions.size());
    partitions.clear();  // Sorting and the results need the memory.
    result_bytes_.clear();
    results_.resize(rows_.size());
    std::uint32_t begin = 0;
    for (const std::uint32_t end : ends) {
      const std::span partition = std::span(rows).subspan(begin, end - begin);
      sort_rows(context_, keys, order_, partition);
      compute_partition(keys, partition);
      begin = end;
    }
  }

  Exprs partition_by;
  Exprs order_by;
  std::size_t row = 0;

 private:
  struct Partitions {
    std::pmr::vector<std::uint32_t> rows;  // Those of one partition after those of another.
    std::pmr::vector<std::uint32_t> ends;  // Of each partition, in `rows`.
  };

  // A counting sort by the number of each row's partition.
  [[nodiscard]] Partitions sort_by_partition(std::pmr::vector<std::uint32_t> partition_of, std::size_t count) {
    std::pmr::vector<std::uint32_t> next(count, &context_);
    for (const std::uint32_t partition : partition_of) ++next[partition];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    std::pmr::vector<std::uint32_t> rows(rows_.size(), &context_);
    for (std::uint32_t i = 0; i < rows.size(); ++i) rows[next[partition_of[i]]++] = i;
    return {std::move(rows), std::move(next)};
  }

  // How many rows at the start of `order` sort equal. It leaps, so a long run costs few comparisons.
  [[nodiscard]] std::size_t run_length(const MemoryRows& keys, std::span<const std::uint32_t> order) const {
    const auto is_equal = [&](std::uint32_t i) { return compare_rows(keys[i], keys[order[0]], order_) == 0; };
    std::size_t leap = 1;
    while (leap < order.size() && is_equal(order[leap])) leap *= 2;
    const auto end = order.begin() + static_cast<std::ptrdiff_t>(std::min(leap, order.size()));
    return std::partition_point(order.begin() + static_cast<std::ptrdiff_t>(leap / 2 + 1), end, is_equal) -
           order.begin();
  }

  void choose_function(const AggregateCall& call) {
    function_ = std::ranges::find(kPositionFunctions, call.name, &PositionFunction::name);
    if (function_ == kPositionFunctions.end())
      throw Error(ErrorCode::syntax,
                  fmt::format("pinbad does not support the window function {}()", excerpt(call.name)));
    const bool reads_row = function_->type == Type::null;
    const std::size_t constant = reads_row ? 1 : 0;
    const Value given = constant >= call.args.size()       ? Value::of_integer(1)
                        : is_constant(call.args[constant]) ? call.args[constant]->eval()
                                                           : Value();
    if (call.args.size() < function_->arguments_min || call.args.size() > function_->arguments_max ||
        given.type() != Type::integer || given.integer() < (reads_row ? 0 : 1)) {
      throw Error(ErrorCode::wrong_arguments, fmt::format("Incorrect arguments to {}()", call.name));
    }
    constant_ = given.integer();
    domain = Domain::of(function_->type);
    if (domain.type == Type::real) domain.decimals = 10;
    if (!reads_row) return;
    Expr* fallback = call.args.size() > 2 ? call.args[2] : make_constant(context_, {});
    domain = common_domain(call.args[0]->domain, fallback->domain);
    argument_ = coerce(context_, as_shown(context_, call.args[0]), domain.type);
    fallback_ = coerce(context_, as_shown(context_, fallback), domain.type);
  }

  void load(std::size_t index) {
    context_.tick();
    rows_.load(index);
  }

  void compute_partition(const MemoryRows& keys, std::span<const std::uint32_t> order) {
    constexpr std::int64_t kAhead = 12;
    summed_ = {};
    std::int64_t fetched = 0;
    for (Position p{.size = std::ssize(order)}; p.row < p.size; ++p.rank) {
      p.peers_begin = p.row;
      p.peers_end = p.row + static_cast<std::int64_t>(run_length(keys, order.subspan(p.row)));
      for (; p.row < p.peers_end; ++p.row) {
        // A partition's rows lie far apart, and waiting for each in turn would be most of the time.
        for (; fetched < std::min(p.size, p.row + kAhead); ++fetched) {
          keys.prefetch(order[fetched]);
          rows_.prefetch(order[fetched]);
          __builtin_prefetch(&results_[order[fetched]]);
        }
        p.frame_begin = frame_ ? std::clamp<std::int64_t>(p.row + frame_->first, 0, p.size) : 0;
        p.frame_end = frame_ ? std::clamp(p.row + frame_->last + 1, p.frame_begin, p.size) : p.peers_end;
        results_[order[p.row]] = aggregate_ == nullptr
                                     ? result_bytes_.keep(value_at(p, order))
                                     : aggregate_of(order.subspan(p.frame_begin, p.frame_end - p.frame_begin));
      }
    }
  }

  // Builds on the last frame if this one starts at the same row.
  Value aggregate_of(std::span<const std::uint32_t> frame) {
    if (frame.data() != summed_.data() || !context_.takes_shortcuts()) {
      aggregate_->clear();
      aggregate_->add_group();
      summed_ = {};
    } else if (frame.size() == summed_.size()) {
      return sum_;
    }
    for (const std::uint32_t added : frame.subspan(summed_.size())) {
      load(added);
      aggregate_->accumulate(0);
    }
    summed_ = frame;
    return sum_ = result_bytes_.keep(aggregate_->eval());
  }

  Value value_at(const Position& position, std::span<const std::uint32_t> order) {
    const double number = function_->compute(position, constant_);
    if (function_->type != Type::null) return convert(Value::of_real(number), function_->type);
    const bool inside = number >= 0 && number < real(position.size);
    load(order[inside ? static_cast<std::int64_t>(number) : position.row]);
    return (inside ? argument_ : fallback_)->eval();
  }

  Context& context_;
  Carried& rows_;
  std::optional<ast::Frame> frame_;
  std::span<const std::uint32_t> summed_;  // The rows that the aggregate holds.
  Value sum_;                              // Its value for them.
  std::vector<SortKey> order_;             // By position in `order_by`.
  Aggregate* aggregate_ = nullptr;
  const PositionFunction* function_ = nullptr;
  std::int64_t constant_ = 1;
  Expr* argument_ = nullptr;
  Expr* fallback_ = nullptr;
  std::pmr::vector<Value> results_;  // By row.
  MemoryRows result_bytes_;
};

Expr* Windows::add(WindowCall call) {
  return functions_.emplace_back(context_.make<WindowFunction>(context_, rows_, std::move(call)));
}

void Windows::narrow(const Expr* output, Comparison comparison, Expr* constant) {
  const bool is_limit = comparison != Comparison::greater && comparison != Comparison::greater_or_equal;
  if (is_limit && functions_.size() == 1 && output == functions_[0] && functions_[0]->is_rank()) rank_max_ = constant;
}

// A row that is left out ranks after all the wanted ones of its partition, so their ranks stay the same.
void Windows::keep_leaders(const Producer& produce, Join* sole_stage, double rank_max) {
  const WindowFunction& function = *functions_[0];
  Leaders leaders = function.leaders(rank_max);
  KeyTable partitions(context_, collations_of(function.partition_by));
  KeyReader partition_key(rows_, function.partition_by);
  KeyReader order_key(rows_, function.order_by);
  const Expr* sole_key = function.partition_by.size() == 1 ? rows_.origin_of(function.partition_by[0]) : nullptr;
  std::vector<std::pair<std::uint32_t, const Value*>> admitted;  // Rows of a run, each after its place.
  // Short loops with no branch to guess let the processor work on several rows at once.
  const auto offer_run = [&](const RowRun& run) {
    TextNumbers::Run partition_of = run.numbers_of(context_, sole_key);
    for (std::size_t i = 0; i < run.rows.size(); ++i)
      partition_of[i] =
          static_cast<std::uint32_t>(partitions.insert(partition_key.of(run.rows[i]), partition_of[i]).index);
    leaders.set_partition_count(partitions.size());
    std::array<std::uint32_t, TextNumbers::kRunMax> hopeful;  // NOLINT(*-member-init): filled as far as it is read.
    std::size_t count = 0;
    for (std::uint32_t i = 0; i < run.rows.size(); ++i) {
      hopeful[count] = i;
      count += static_cast<std::size_t>(!leaders.misses_bar(partition_of[i], order_key.of(run.rows[i])));
    }
    for (const std::uint32_t i : std::span(hopeful).first(count)) leaders.prefetch(partition_of[i]);
    admitted.clear();
    for (const std::uint32_t i : std::span(hopeful).first(count)) {
      const std::optional<std::uint32_t> place = leaders.admit(partition_of[i], order_key.of(run.rows[i]));
      if (place) admitted.emplace_back(*place, run.rows[i]);
      if (place && *place < rows_.size()) rows_.prefetch(*place);
    }
    for (const auto& [place, row] : admitted) {
      if (place < rows_.size()) rows_.prefetch_bytes(place);
    }
    for (const auto& [place, row] : admitted) {
      run.source.stored = row;
      rows_.read(context_);
      rows_.keep_at(context_, place);
    }
  };
  if (sole_stage == nullptr || !partition_key.is_in_runs() || !order_key.is_in_runs() ||
      !sole_stage->scan_runs(offer_run)) {
    produce([&] {
      rows_.read(context_);
      const std::size_t partition = partitions.insert(partition_key.current(context_)).index;
      leaders.set_partition_count(partitions.size());
      if (const auto place = leaders.admit(partition, order_key.current(context_))) rows_.keep_at(context_, *place);
      return true;
    });
  }
  rows_.retain(context_, leaders.places());
}

void Windows::run(const Producer& produce, Join* sole_stage, const Proceed& proceed) {
  rows_.clear();
  if (const Value most = rank_max_ != nullptr ? rank_max_->eval() : Value(); !most.is_null()) {
    keep_leaders(produce, sole_stage, to_real(most));
  } else {
    produce([&] {
      rows_.read(context_);
      rows_.keep(context_);
      return true;
    });
  }
  for (WindowFunction* function : functions_) function->compute();
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    context_.tick();
    rows_.load(row);
    for (WindowFunction* function : functions_) function->row = row;
    if (!proceed()) return;
  }
}

}  // namespace pinbad::sql
