#include "report/input/selection.h"

#include <numeric>

#include <absl/container/flat_hash_map.h>

namespace pinbad::report {
namespace {

using Events = std::vector<std::uint32_t>;

bool belongs_to(Source level, const Field& field) { return is_of_timer(field.attribute) == (level == Source::timers); }

void assign_range(Events& events, std::uint32_t begin, std::uint32_t end) {
  events.resize(end - begin);
  std::iota(events.begin(), events.end(), begin);
}

// These two return how many events they removed.
std::size_t apply_filters(const ReportSpec& spec, Source level, Batch& batch, Events& events) {
  const std::size_t before = events.size();
  for (const Filter& filter : spec.filters) {
    if (!belongs_to(level, filter.field)) continue;
    if (!is_text(filter.field.attribute)) {
      const auto numbers = batch.numbers(level, filter.field.attribute);
      std::erase_if(events, [&](std::uint32_t event) { return !filter.passes_number(numbers[event]); });
      continue;
    }
    const auto words = batch.words(level, filter.field);
    absl::flat_hash_map<WordId, bool> verdicts;
    std::erase_if(events, [&](std::uint32_t event) {
      const auto [verdict, is_new] = verdicts.try_emplace(words[event]);
      if (is_new) verdict->second = filter.passes_text(batch.text(words[event]));
      return !verdict->second;
    });
  }
  return before - events.size();
}

std::size_t require_tags(const ReportSpec& spec, Source level, Batch& batch, ReportStats& stats, Events& events) {
  const std::size_t before = events.size();
  for (std::size_t k = 0; k < spec.keys.size() && !spec.keeps_missing_tags; ++k) {
    if (!is_tag(spec.keys[k].attribute) || !belongs_to(level, spec.keys[k])) continue;
    const auto words = batch.words(level, spec.keys[k]);
    stats.lacking_key[k] += std::erase_if(events, [&](std::uint32_t event) { return words[event] == kMissingWord; });
  }
  return before - events.size();
}

void replace_requests_with_their_timers(const Batch& batch, Events& events) {
  if (events.empty()) return;
  const bool has_gaps = events.back() - events.front() + 1 != events.size();
  if (!has_gaps) return assign_range(events, batch.first_timer(events.front()), batch.first_timer(events.back() + 1));
  for (const std::uint32_t request : std::exchange(events, {})) {
    for (std::uint32_t timer = batch.first_timer(request); timer < batch.first_timer(request + 1); ++timer) {
      events.push_back(timer);
    }
  }
}

std::size_t count_requests(const Batch& batch, const Events& timers) {
  const auto requests = batch.timer_requests();
  std::size_t count = 0;
  std::uint32_t previous = kNoId;
  for (const std::uint32_t timer : timers) count += std::exchange(previous, requests[timer]) != requests[timer] ? 1 : 0;
  return count;
}

}  // namespace

void select_events(const ReportSpec& spec, Batch& batch, std::uint32_t begin, std::uint32_t end, ReportStats& stats,
                   Events& events) {
  assign_range(events, begin, end);
  stats.requests_seen += events.size();
  stats.requests_filtered += apply_filters(spec, Source::requests, batch, events);
  stats.requests_without_tag += require_tags(spec, Source::requests, batch, stats, events);
  if (spec.source == Source::requests) {
    stats.requests_counted += events.size();
    return;
  }

  replace_requests_with_their_timers(batch, events);
  if (events.empty()) return;
  stats.timers_seen += events.size();
  stats.timers_filtered += apply_filters(spec, Source::timers, batch, events);
  require_tags(spec, Source::timers, batch, stats, events);
  stats.timers_counted += events.size();
  stats.requests_counted += count_requests(batch, events);
}

}  // namespace pinbad::report
