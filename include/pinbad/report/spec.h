#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/pool/field.h"

// What a report counts, as plain data. An *event* is one request, or one timer in a report of Level::timer.
namespace pinbad::report {

using pool::Level;

// A field, as a report groups or filters by it.
struct Attribute {
  const pool::Field* field = nullptr;
  std::string tag;                          // The tag's name, if the field is a tag.
  std::size_t width = pool::kTextBytesMax;  // Text, and tag names, are cut to this many bytes first.

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

// A test of one attribute, which an event must pass to be counted.
struct Filter {
  struct Equals {
    std::string text;  // Byte for byte; a number is compared as its decimal text.
    friend bool operator==(const Equals&, const Equals&) = default;
  };
  struct Between {
    std::uint64_t min = 0;  // Both are included.
    std::uint64_t max = ~std::uint64_t{0};
    friend bool operator==(const Between&, const Between&) = default;
  };
  struct Expression {
    std::string sql;  // Means nothing to this module; see ExpressionTest.
    friend bool operator==(const Expression&, const Expression&) = default;
  };

  Attribute attribute;
  std::variant<Equals, Between, Expression> condition;

  friend bool operator==(const Filter&, const Filter&) = default;
};

// As in SQL, where a test of NULL is unknown. In this order, AND is the least verdict and OR the greatest.
enum class Verdict : std::uint8_t { fails, unknown, passes };

// What a measure may ask of an event. Unlike a report's filters, it keeps no event out of the other measures.
struct Condition {
  std::vector<Filter> tests;  // Each is an expression.
  bool needs_all = true;      // Or else any one.

  friend bool operator==(const Condition&, const Condition&) = default;
};

// One number that a report keeps for each row.
struct Measure {
  enum class Operation : std::uint8_t { count, sum, min, max };
  static constexpr std::array kOperationNames{"count", "sum", "min", "max"};  // As SQL and the disk have them.

  // The events on which one of the spec's conditions has this verdict.
  struct Only {
    std::size_t condition;
    Verdict verdict;
    friend bool operator==(const Only&, const Only&) = default;
  };

  Operation operation = Operation::count;
  const pool::Field* field = nullptr;  // A number; null for a count.
  bool once_per_request = false;       // Of the timers that one request brings to a row, only the first is taken.
  std::optional<Only> only;            // For a count.

  // An additive measure has a running total in each row, from which an expired slice is subtracted. Any other lives in
  // the slices alone, and is combined when it is read.
  [[nodiscard]] bool is_additive() const { return operation == Operation::count || operation == Operation::sum; }

  // The measure of no events, and of two sets of events together.
  [[nodiscard]] std::uint64_t identity() const { return operation == Operation::min ? ~std::uint64_t{0} : 0; }
  template <typename Unsigned>
  [[nodiscard]] Unsigned combine(Unsigned a, Unsigned b) const {
    if (is_additive()) return a + b;
    return operation == Operation::min ? std::min(a, b) : std::max(a, b);
  }

  friend bool operator==(const Measure&, const Measure&) = default;
};

[[nodiscard]] constexpr Measure sum_of(const pool::Field* field) { return {Measure::Operation::sum, field}; }

// These two count each request once in a row, in a report of either level.
[[nodiscard]] constexpr Measure count_of_requests(Level level) { return {.once_per_request = level == Level::timer}; }
[[nodiscard]] constexpr Measure count_of_errors(Level level) {
  return {Measure::Operation::sum, pool::field("is_error"), level == Level::timer};
}

// How samples map to buckets.
struct Scale {
  enum class Kind : std::uint8_t {
    logarithmic,  // See log_scale.
    classic,      // `buckets` equal ones from 0 to `max`, numbered from 0; the last takes all beyond.
    pinba2,       // `buckets` equal ones above `min` and up to `max`; see pinba2_number().
    edges,        // Bucket i takes samples up to and including edges[i]; one more takes the rest.
  };

  Kind kind = Kind::logarithmic;
  double min = 0;
  double max = 0;
  std::uint32_t buckets = 0;
  std::vector<double> edges;  // Ascending.

  [[nodiscard]] std::uint32_t bucket_of(double sample) const;

  // pinba2's number for a bucket: from 1, and from 256 on rounded down to 8 significant bits.
  // 0 stands for samples up to `min`, and anything above `buckets` for those above `max`.
  [[nodiscard]] static std::uint64_t pinba2_number(std::uint32_t bucket);

  friend bool operator==(const Scale&, const Scale&) = default;
};

// The spread of a numeric field, which a report keeps for each row.
struct HistogramSpec {
  const pool::Field* sample = pool::field("request_time");
  const pool::Field* weight = nullptr;  // If set, an event counts as `weight` samples, each of `sample` / `weight`.
  Scale scale;

  friend bool operator==(const HistogramSpec&, const HistogramSpec&) = default;
};

// How long things took: requests, or the single hits of timers.
[[nodiscard]] HistogramSpec duration_histogram(Level level, Scale scale = {});

struct Retention {
  enum class Kind : std::uint8_t {
    window,    // The last `length`, sliding.
    timeline,  // Steps on the wall clock, for `length`; then coarse ones until `coarse_length`, if that is longer.
    // Counters that only rise. They start with the last `length` of the pool. A row that has been idle for the
    // builder's window ends when a new one needs its place.
    forever,
  };

  Kind kind = Kind::window;
  Duration length{};
  Duration step{};
  Duration coarse_length{};
  Duration coarse_step{};    // A multiple of `step`.
  std::size_t keys_max = 0;  // In each step of a timeline, or in all for `forever`. Further keys go to kOtherKey.

  [[nodiscard]] bool is_timeline() const { return kind == Kind::timeline; }

  friend bool operator==(const Retention&, const Retention&) = default;
};

// Every key of the row that takes what a report has no room for.
inline constexpr std::string_view kOtherKey = "__other__";

// Every kind of report compiles to this. Equal specs share one report.
struct ReportSpec {
  static constexpr std::size_t kCount = 0;  // This measure is always a count: a row lasts for as long as it is above 0.
  static constexpr std::size_t kPartsMax = 192;  // Of measures, and of histograms.

  Level level = Level::request;
  std::vector<Attribute> keys;      // A number is keyed by its decimal text.
  bool keeps_missing_tags = false;  // An event without a key's tag gets a NULL key, and is not skipped.
  std::vector<Filter> filters;
  std::vector<Condition> conditions;
  std::vector<Measure> measures{Measure{}};
  std::vector<HistogramSpec> histograms;
  Retention retention;

  // Reports that have the same number here, other than 0, and differ only in their keys, are counted once, by all of
  // those keys. Each read then has to group the rows, so this suits reports that have nearly the same rows anyway.
  // For windows of requests that have no expression, and no tag as a key.
  unsigned family = 0;

  // These give the item's index, and add it if the spec does not have it yet.
  std::size_t include(const Condition& condition);
  std::size_t include(const Measure& measure);
  std::size_t include(const HistogramSpec& histogram);

  // Nothing if the spec does not have it.
  [[nodiscard]] std::optional<std::size_t> find(const Measure& measure) const;
  [[nodiscard]] std::optional<std::size_t> find(const HistogramSpec& histogram) const;

  // Why the spec cannot be counted, if it cannot.
  [[nodiscard]] std::expected<void, std::string_view> validate() const;

  friend bool operator==(const ReportSpec&, const ReportSpec&) = default;
};

}  // namespace pinbad::report
