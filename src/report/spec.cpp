#include "pinbad/report/spec.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "pinbad/base/histogram.h"

namespace pinbad::report {
namespace {

// pinba2 has up to 10^8 buckets but keeps 8 significant bits of their numbers, so we number only those that can occur.
constexpr unsigned kPinba2Bits = 8;
constexpr std::uint32_t kPinba2Octave = 1U << (kPinba2Bits - 1);
constexpr std::uint32_t kPinba2Overflow = 32 * kPinba2Octave;

std::uint32_t pinba2_bucket(std::uint32_t number) {
  const unsigned dropped_bits = std::max<unsigned>(std::bit_width(number), kPinba2Bits) - kPinba2Bits;
  return dropped_bits * kPinba2Octave + (number >> dropped_bits);
}

template <typename T>
std::optional<std::size_t> index_in(const std::vector<T>& items, const T& item) {
  const auto found = std::ranges::find(items, item);
  return found == items.end() ? std::nullopt : std::optional<std::size_t>(found - items.begin());
}

template <typename T>
std::size_t index_adding(std::vector<T>& items, const T& item) {
  if (const auto known = index_in(items, item)) return *known;
  items.push_back(item);
  return items.size() - 1;
}

}  // namespace

std::uint32_t Scale::bucket_of(double sample) const {
  switch (kind) {
    case Kind::logarithmic:
      return log_scale::bucket_of(sample);
    case Kind::classic:
      return static_cast<std::uint32_t>(std::min<double>(sample * buckets / max, buckets - 1));
    case Kind::pinba2:
      if (sample <= min) return 0;
      if (sample > max) return kPinba2Overflow;
      return pinba2_bucket(
          std::min(static_cast<std::uint32_t>(std::ceil((sample - min) * buckets / (max - min))), buckets));
    case Kind::edges:
      return static_cast<std::uint32_t>(std::ranges::lower_bound(edges, sample) - edges.begin());
  }
  return 0;
}

std::uint64_t Scale::pinba2_number(std::uint32_t bucket) {
  const unsigned dropped_bits = std::max(bucket / kPinba2Octave, 1U) - 1;
  return std::uint64_t{bucket - dropped_bits * kPinba2Octave} << dropped_bits;
}

HistogramSpec duration_histogram(Level level, Scale scale) {
  if (level == Level::timer) return {pool::field("timer_value"), pool::field("timer_hits"), std::move(scale)};
  return {.scale = std::move(scale)};
}

std::size_t ReportSpec::include(const Condition& condition) { return index_adding(conditions, condition); }
std::size_t ReportSpec::include(const Measure& measure) { return index_adding(measures, measure); }
std::size_t ReportSpec::include(const HistogramSpec& histogram) { return index_adding(histograms, histogram); }

std::optional<std::size_t> ReportSpec::find(const Measure& measure) const { return index_in(measures, measure); }
std::optional<std::size_t> ReportSpec::find(const HistogramSpec& histogram) const {
  return index_in(histograms, histogram);
}

std::expected<void, std::string_view> ReportSpec::validate() const {
  const auto has = [this](const pool::Field* field) {
    return field != nullptr && (field->level == level || field->level == Level::request);
  };
  const auto has_number = [&](const pool::Field* field) { return has(field) && field->is_number(); };
  if (!std::ranges::all_of(keys, has, &Attribute::field)) return std::unexpected("its events lack a key's field");
  for (const auto& [attribute, condition] : filters) {
    if (std::holds_alternative<Filter::Between>(condition) ? !has_number(attribute.field) : !has(attribute.field)) {
      return std::unexpected("its events lack a filter's field");
    }
  }
  for (const Condition& condition : conditions) {
    const auto is_valid = [&](const Filter& test) {
      return has(test.attribute.field) && std::holds_alternative<Filter::Expression>(test.condition);
    };
    if (!std::ranges::all_of(condition.tests, is_valid)) return std::unexpected("its events lack a test's field");
  }
  if (std::max(measures.size(), histograms.size()) > kPartsMax) return std::unexpected("it has too many measures");
  if (measures.empty() || measures[kCount].operation != Measure::Operation::count || measures[kCount].only) {
    return std::unexpected("its first measure is not a count");
  }
  for (const auto& [operation, field, once_per_request, only] : measures) {
    if (only && (operation != Measure::Operation::count || once_per_request || only->condition >= conditions.size())) {
      return std::unexpected("only a plain count may have a condition");
    }
    if (operation == Measure::Operation::count ? field != nullptr : !has_number(field)) {
      return std::unexpected("a measure's field does not suit its operation");
    }
    if (once_per_request && level != Level::timer) return std::unexpected("only timers can repeat a request");
  }
  for (const auto& [sample, weight, scale] : histograms) {
    if (!has_number(sample) || (weight != nullptr && !has_number(weight))) {
      return std::unexpected("its events lack a histogram's number");
    }
  }
  const std::vector<Attribute> whole_tag{{pool::field("tag_name")}, {pool::field("tag_value")}};
  if (level == Level::tag && (keys != whole_tag || !retention.is_timeline())) {
    return std::unexpected("tags are counted only in a timeline by name and value");
  }
  if (retention.is_timeline() && retention.step <= Duration(0)) return std::unexpected("its step has no length");
  const auto is_tag = [](const Attribute& key) { return key.field->is_tag(); };
  const auto is_expression = [](const Filter& test) {
    return std::holds_alternative<Filter::Expression>(test.condition);
  };
  if (family != 0 && (level != Level::request || retention.kind != Retention::Kind::window || !conditions.empty() ||
                      std::ranges::any_of(keys, is_tag) || std::ranges::any_of(filters, is_expression))) {
    return std::unexpected("it cannot be one of a family");
  }
  return {};
}

}  // namespace pinbad::report
