#include "report/followers/tag_census.h"

#include <algorithm>

#include "pinbad/base/hash.h"
#include "pinbad/base/text.h"

namespace pinbad::report {
namespace {

constexpr std::size_t kAllValuesMax = 50'000;
constexpr std::size_t kExamplesMax = 3;

}  // namespace

void TagCensus::add(Batch& batch) {
  const Moment now = batch.bursts().back().arrival;
  batch.for_each_request(
      [this](pool::Heap) {
        counted_timer_tags_.clear();
        for (Kind& kind : kinds_) {
          kind.met.clear();
          kind.index_of_name.clear();
          kind.last_name_of_value.clear();
        }
      },
      [&](pool::Heap heap, const pool::RequestRecord& record, std::uint32_t) {
        count(kinds_[0], heap, heap.tags(record), now);
        for (const pool::TimerRecord& timer : heap.timers(record)) {
          if (counted_timer_tags_.insert(timer.tags)) count(kinds_[1], heap, heap.tags(timer), now);
        }
      });
}

void TagCensus::count(Kind& kind, pool::Heap heap, std::span<const pool::Tag> tags, Moment now) {
  for (const pool::Tag tag : tags) {
    // A value nearly always comes under the same name as the last time, and then there is nothing to learn.
    std::uint32_t& last_name = kind.last_name_of_value.get(tag.value, [] { return kNoId; });
    if (std::exchange(last_name, tag.name) == tag.name) continue;
    const std::uint32_t index = kind.index_of_name.get(tag.name, [&] {
      kind.met.push_back(&find_name(kind, cut_utf8(heap.text(tag.name), kSeenTagBytesMax), now));
      return static_cast<std::uint32_t>(kind.met.size() - 1);
    });
    count_value(*kind.met[index], heap.text(tag.value), now.instant);
  }
}

TagCensus::Name& TagCensus::find_name(Kind& kind, std::string_view text, Moment now) {
  auto found = kind.names.find(absl::string_view(text.data(), text.size()));
  if (found == kind.names.end()) {
    if (kind.names.size() >= kNamesMax && text != kOtherKey) return find_name(kind, kOtherKey, now);
    found = kind.names.try_emplace(std::string(text)).first;
    found->second.seen = {.id = kind.next_id++, .name = std::string(text), .of_timer = kind.of_timer};
  }
  found->second.last_seen = now.instant;
  found->second.seen.last_seen = now.wall;
  return found->second;
}

void TagCensus::count_value(Name& name, std::string_view value, Instant now) {
  const std::size_t hash = TextHash{}(value);
  if (const auto found = name.values.find(hash); found != name.values.end()) {
    found->second = now;
    return;
  }
  if (name.values.size() >= kValuesMax || (value_count_ >= kAllValuesMax && name.values.size() >= kExamplesMax)) {
    name.uncounted_at = now;
    return;
  }
  name.values.emplace(hash, now);
  ++value_count_;
  std::vector<std::string>& examples = name.seen.examples;
  const std::string_view example = cut_utf8(value, kSeenTagBytesMax);
  if (std::ranges::find(examples, example) != examples.end()) return;
  if (examples.size() == kExamplesMax) examples.erase(examples.begin());
  examples.emplace_back(example);
}

void TagCensus::expire_before(Instant cutoff) {
  if (std::exchange(cutoff_, cutoff) == cutoff) return;
  for (Kind& kind : kinds_) {
    for (auto& [text, name] : kind.names) {
      value_count_ -= absl::erase_if(name.values, [&](const auto& value) { return value.second < cutoff; });
      if (name.values.size() < name.values.capacity() / 8) name.values.rehash(0);
    }
    if (kind.names.size() < kNamesMax) continue;
    absl::erase_if(kind.names, [&](const auto& entry) { return entry.second.last_seen < cutoff; });
  }
}

void TagCensus::clear() {
  for (Kind& kind : kinds_) kind.names.clear();
  value_count_ = 0;
}

std::vector<SeenTag> TagCensus::list() const {
  std::vector<SeenTag> tags;
  for (const Kind& kind : kinds_) {
    for (const auto& [text, name] : kind.names) {
      SeenTag& tag = tags.emplace_back(name.seen);
      tag.value_count = name.values.size();
      tag.has_more_values = name.uncounted_at >= cutoff_;
    }
  }
  std::ranges::sort(tags, {}, [](const SeenTag& tag) { return std::pair(!tag.of_timer, tag.id); });
  return tags;
}

}  // namespace pinbad::report
