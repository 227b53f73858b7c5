#include "sql/exec/aggregate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <utility>

#include <fmt/core.h>

#include "pinbad/base/assert.h"
#include "sql/exec/sort.h"
#include "sql/limits.h"
#include "sql/values/convert.h"
#include "sql/values/decimal.h"
#include "sql/wording.h"

namespace pinbad::sql {
namespace {

// An aggregate with a State for each group.
template <typename State>
class Folding : public Aggregate {
 public:
  Folding(Context& context, const AggregateCall& call, Domain result)
      : Aggregate(context, call.args, call.distinct), states_(&context) {
    domain = result;
  }
  void add_group() override { states_.emplace_back(); }

 protected:
  void drop_groups() override { states_.clear(); }

  std::pmr::vector<State> states_;
};

Value finite(double number) {
  if (!std::isfinite(number)) throw Error(ErrorCode::out_of_range, "DOUBLE value is out of range in an aggregate");
  return Value::of_real(number);
}

class Count final : public Folding<std::int64_t> {
 public:
  Count(Context& context, const AggregateCall& call)
      : Folding(context, call, {.type = Type::integer, .nullable = false}) {}
  Value eval() override { return Value::of_integer(states_[group]); }
  void add(std::size_t into, Value /*value*/) override { ++states_[into]; }
};

template <typename Number>
struct Total {
  Number sum{};
  std::int64_t count = 0;
};

// The argument's decimals and `more`.
Domain domain_like(const AggregateCall& call, Type type, int more) {
  const int most = type == Type::real ? kAnyDecimals : decimal::kScaleMax;
  return {type, static_cast<std::uint8_t>(std::min(call.args[0]->domain.decimals + more, most))};
}

class RealSum final : public Folding<Total<double>> {
 public:
  RealSum(Context& context, const AggregateCall& call, bool average)
      : Folding(context, call, domain_like(call, Type::real, average ? decimal::kDivisionDigits : 0)),
        average_(average) {}

  Value eval() override {
    const auto [sum, count] = states_[group];
    return count == 0 ? Value() : finite(average_ ? sum / static_cast<double>(count) : sum);
  }
  void add(std::size_t into, Value value) override {
    states_[into].sum += value.real();
    ++states_[into].count;
  }

 private:
  bool average_;
};

class ExactSum final : public Folding<Total<Value>> {
 public:
  ExactSum(Context& context, const AggregateCall& call, bool average)
      : Folding(context, call, domain_like(call, Type::decimal, average ? decimal::kDivisionDigits : 0)),
        average_(average) {
    hides_digits = average || call.args[0]->hides_digits;
  }

  Value eval() override {
    const auto [sum, count] = states_[group];
    return count > 0 && average_ ? Value::of_decimal(decimal::divide(sum.decimal(), {count, 0})) : sum;
  }
  void add(std::size_t into, Value value) override {
    auto& [sum, count] = states_[into];
    const Decimal so_far = count++ == 0 ? Decimal{} : sum.decimal();
    // It would take 10^14 integers to pass a decimal's digits.
    sum = Value::of_decimal(value.type() == Type::integer ? Decimal{so_far.digits + value.integer(), 0}
                                                          : decimal::add(so_far, to_decimal(value)));
  }

 private:
  bool average_;
};

// MIN, MAX, or the first value, for a sign of -1, 1 or 0.
class Chosen final : public Folding<Value> {
 public:
  Chosen(Context& context, const AggregateCall& call, int sign)
      : Folding(context, call, call.args[0]->domain), sign_(sign), bytes_(&context) {
    domain.nullable = true;
  }

  Value eval() override { return states_[group]; }
  void add(std::size_t into, Value value) override {
    const Value& chosen = states_[into];
    const bool both_real = value.type() == Type::real && chosen.type() == Type::real;
    if (!both_real || (sign_ > 0 ? value.real() > chosen.real() : value.real() < chosen.real())) consider(into, value);
  }

 private:
  [[gnu::noinline]] void consider(std::size_t into, Value value) {
    Value& chosen = states_[into];
    if (!chosen.is_null() && compare(value, chosen, domain.collation) * sign_ <= 0) return;
    chosen = value;
    if (!value.has_bytes()) return;
    if (into >= bytes_.size()) bytes_.resize(into + 1);
    chosen = value.with_bytes(bytes_[into].assign(value.text()).data());
  }

  int sign_;
  std::pmr::deque<std::pmr::string> bytes_;  // A deque, since values point into short strings too.
};

struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;
};

// By Welford's method.
class Variance final : public Folding<Moments> {
 public:
  Variance(Context& context, const AggregateCall& call, bool of_sample, bool root)
      : Folding(context, call, domain_like(call, Type::real, decimal::kDivisionDigits)),
        lost_(of_sample ? 1 : 0),
        root_(root) {}

  Value eval() override {
    const Moments& m = states_[group];
    if (m.count <= lost_) return {};
    return finite(root_ ? std::sqrt(m.squares / (m.count - lost_)) : m.squares / (m.count - lost_));
  }
  void add(std::size_t into, Value value) override {
    Moments& m = states_[into];
    const double sample = to_real(value);
    const double deviation = sample - m.mean;
    m.mean += deviation / ++m.count;
    m.squares += deviation * (sample - m.mean);
  }

 private:
  double lost_;
  bool root_;
};

// AND is kept inverted, so that every state starts at 0.
class Bits final : public Folding<std::uint64_t> {
 public:
  Bits(Context& context, const AggregateCall& call, char operation)
      : Folding(context, call, Domain::of(Type::unsigned_integer)), operation_(operation) {}

  Value eval() override { return Value::of_unsigned(operation_ == '&' ? ~states_[group] : states_[group]); }
  void add(std::size_t into, Value value) override {
    const auto bits = static_cast<std::uint64_t>(to_whole(value));
    states_[into] = operation_ == '^' ? states_[into] ^ bits : states_[into] | (operation_ == '&' ? ~bits : bits);
  }

 private:
  char operation_;
};

class NumberPercentile final : public Folding<std::pmr::vector<double>> {
 public:
  NumberPercentile(Context& context, const AggregateCall& call, double percent)
      : Folding(context, call, Domain::of(Type::real)), percent_(percent) {}

  Value eval() override {
    std::pmr::vector<double>& samples = states_[group];
    if (samples.empty()) return {};
    context_.tick(samples.size());
    const auto nth = samples.begin() + static_cast<std::ptrdiff_t>(nearest_rank(samples.size(), percent_) - 1);
    std::ranges::nth_element(samples, nth);
    return Value::of_real(*nth);
  }
  void add(std::size_t into, Value value) override { states_[into].push_back(to_real(value)); }

 private:
  double percent_;
};

// A group keeps its histograms in their compact stored form, each after its size. The first is the sum of earlier
// ones, and all are summed again when the others outgrow it.
class HistogramPercentile final : public Folding<std::pmr::string> {
 public:
  HistogramPercentile(Context& context, const AggregateCall& call, double percent)
      : Folding(context, call, Domain::of(Type::real)), percent_(percent) {}

  Value eval() override {
    sum_up(states_[group]);
    const std::optional<double> micros = percentile(bins_, percent_);
    return micros ? Value::of_real(*micros / temporal::kSecond) : Value();
  }

  void add(std::size_t into, Value value) override {
    constexpr std::size_t kSlackBytes = 768;
    std::pmr::string& pieces = states_[into];
    append(value.histogram().bytes(), pieces);
    const char* first = pieces.data();
    if (pieces.size() < 3 * take_varint(first) + kSlackBytes) return;
    sum_up(pieces);
    encoded_.clear();
    encode_histogram(bins_, encoded_);
    pieces.clear();
    append(encoded_, pieces);
  }

 private:
  static void append(std::string_view histogram, std::pmr::string& pieces) {
    std::array<char, kVarintBytesMax<std::uint64_t>> size{};
    pieces.append(size.data(), put_varint(size.data(), histogram.size())).append(histogram);
  }

  void sum_up(const std::pmr::string& pieces) {
    for (const char* at = pieces.data(); at != pieces.data() + pieces.size();) {
      const std::size_t size = take_varint(at);
      sum_.add(HistogramView({at, size}));
      at += size;
    }
    sum_.take(bins_);
    const std::size_t scratch = sum_.bytes() + bins_.capacity() * (sizeof(Bin) + kBinBytesMax);
    context_.charge(scratch - std::exchange(charged_, scratch));
  }

  double percent_;
  HistogramSum sum_;
  std::vector<Bin> bins_;
  std::string encoded_;
  std::size_t charged_ = 0;  // For the three above, which never shrink.
};

// Keeps the pieces of all groups together: their sort keys, and then their text.
class GroupConcat final : public Folding<std::pmr::vector<std::uint32_t>> {
 public:
  GroupConcat(Context& context, const AggregateCall& call)
      : Folding(context, call, Domain::of(Type::text)),
        separator_(call.separator),
        row_(call.order.size() + 1),
        pieces_(row_.size(), &context),
        text_(&context) {
    for (const SortExpr& key : call.order) {
      keys_.push_back({order_.size(), key.expr->domain.collation, key.descending});
      order_.push_back(as_shown(context, key.expr));
    }
    for (const Expr* argument : args_) domain.collation = std::max(domain.collation, argument->domain.collation);
  }

  Value eval() override {
    std::pmr::vector<std::uint32_t>& pieces = states_[group];
    if (pieces.empty()) return {};
    std::ranges::sort(pieces, [this](std::uint32_t a, std::uint32_t b) {
      context_.tick();
      const int order = compare_rows(pieces_[a], pieces_[b], keys_);
      return order != 0 ? order < 0 : a < b;
    });
    text_.clear();
    for (const std::uint32_t& piece : pieces) {
      if (&piece != pieces.data()) append(separator_);
      append(pieces_[piece].back().text());
    }
    return Value::of_text(text_);
  }

  void add(std::size_t into, Value value) override {
    text_.clear();
    for (std::size_t i = 0; i < args_.size(); ++i) {
      const Value& part = i == 0 ? value : values_[i];
      piece_.clear();
      if (part.type() != Type::text) append_text(part, args_[i]->domain.decimals, piece_);
      append(part.type() == Type::text ? part.text() : piece_);
    }
    eval_all(context_, order_, row_);
    row_.back() = Value::of_text(text_);
    states_[into].push_back(static_cast<std::uint32_t>(pieces_.size()));
    pieces_.add(row_);
  }

 private:
  void drop_groups() override {
    Folding::drop_groups();
    pieces_.clear();
  }

  void append(std::string_view piece) {
    if (text_.size() + piece.size() > limits::kTextBytes) {
      throw Error(ErrorCode::string_too_long,
                  fmt::format("The result of GROUP_CONCAT is longer than {} bytes", limits::kTextBytes));
    }
    text_ += piece;
  }

  std::string separator_;
  Exprs order_;
  std::vector<SortKey> keys_;
  std::vector<Value> row_;
  MemoryRows pieces_;
  std::string piece_;
  std::pmr::string text_;
};

Aggregate* make_count(Context& context, AggregateCall& call) {
  if (call.distinct ? call.args.empty() : call.args.size() > 1) throw wrong_argument_count(call.name);
  return context.make<Count>(context, call);
}

template <bool kAverage>
Aggregate* make_sum(Context& context, AggregateCall& call) {
  Expr*& argument = call.args[0];
  if (argument->domain.type == Type::histogram)
    throw Error(ErrorCode::syntax, "A histogram cannot be summed: use PERCENTILE() or MEDIAN()");
  if (is_exact(argument->domain.type) || temporal::is_temporal(argument->domain.type))
    return context.make<ExactSum>(context, call, kAverage);
  argument = coerce(context, argument, Type::real);
  return context.make<RealSum>(context, call, kAverage);
}

Aggregate* make_percentile(Context& context, AggregateCall& call) {
  double percent = 50;
  if (call.args.size() > 1) {
    const Value given = is_constant(call.args[1]) ? call.args[1]->eval() : Value::of_integer(-1);
    percent = given.is_null() ? percent : to_real(given);
    if (percent < 0 || percent > 100)
      throw Error(ErrorCode::syntax, "PERCENTILE(x, p) needs a constant p from 0 to 100");
    if (given.is_null()) call.args[0] = call.args[1];
    call.args.pop_back();
  }
  if (call.args[0]->domain.type == Type::histogram) return context.make<HistogramPercentile>(context, call, percent);
  return context.make<NumberPercentile>(context, call, percent);
}

template <typename T, auto... kArguments>
Aggregate* make(Context& context, AggregateCall& call) {
  return context.make<T>(context, call, kArguments...);
}

struct AggregateFunction {
  std::string_view names;  // With '|' between synonyms.
  std::size_t arguments;   // 0 if that varies.
  Aggregate* (*make)(Context&, AggregateCall&);
  bool is_arithmetic = false;  // It takes in the digits that a quotient does not show.
};

constexpr auto kAggregates = std::to_array<AggregateFunction>({
    {"count", 0, make_count},
    {"sum", 1, make_sum<false>, true},
    {"avg", 1, make_sum<true>, true},
    {"min", 1, make<Chosen, -1>},
    {"max", 1, make<Chosen, 1>},
    {"any_value", 1, make<Chosen, 0>},
    {"variance|var_pop", 1, make<Variance, false, false>, true},
    {"var_samp", 1, make<Variance, true, false>, true},
    {"std|stddev|stddev_pop", 1, make<Variance, false, true>, true},
    {"stddev_samp", 1, make<Variance, true, true>, true},
    {"bit_and", 1, make<Bits, '&'>},
    {"bit_or", 1, make<Bits, '|'>},
    {"bit_xor", 1, make<Bits, '^'>},
    {"percentile", 2, make_percentile},
    {"median", 1, make_percentile},
    {"group_concat", 0, make<GroupConcat>},
});

const AggregateFunction* find_aggregate(std::string_view name) {
  const auto* found = std::ranges::find_if(kAggregates, [&](const AggregateFunction& function) {
    return function.names.contains(name) && std::ranges::count(split(function.names, '|'), name) > 0;
  });
  return found == kAggregates.end() ? nullptr : found;
}

}  // namespace

Aggregate::Aggregate(Context& context, Exprs args, bool distinct)
    : context_(context), args_(std::move(args)), values_(args_.size() + 1) {
  inputs.state = true;
  if (!distinct) return;
  std::vector<Collation> collations = collations_of(args_);
  collations.push_back(Collation::binary);
  seen_.emplace(context, std::move(collations));
}

void Aggregate::accumulate(const RowRun& run, std::span<const std::size_t> groups) {
  context_.tick(groups.size());
  if (args_.empty()) {
    for (const std::size_t into : groups) add(into, {});
  } else if (const auto slot = args_.size() == 1 && !seen_ ? run.slot_of(args_[0]) : std::nullopt) {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (const Value value = run.rows[i][*slot]; !value.is_null()) add(groups[i], value);
    }
  } else {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      run.source.stored = run.rows[i];
      accumulate(groups[i]);
    }
  }
}

bool Aggregate::take_arguments(std::size_t into) {
  values_.back() = Value::of_unsigned(into);
  return eval_all(context_, args_, values_) && (!seen_ || seen_->insert(values_).is_new);
}

void Aggregate::clear() {
  drop_groups();
  if (seen_) seen_->clear();
}

bool is_aggregate(std::string_view name) { return find_aggregate(name) != nullptr; }

Aggregate* make_aggregate(Context& context, AggregateCall call) {
  const AggregateFunction* function = find_aggregate(call.name);
  PINBAD_ASSERT(function != nullptr);
  if (function->arguments > 0 && call.args.size() != function->arguments) throw wrong_argument_count(call.name);
  if (call.distinct || !function->is_arithmetic) {
    for (Expr*& argument : call.args) argument = as_shown(context, argument);
  }
  return function->make(context, call);
}

}  // namespace pinbad::sql
