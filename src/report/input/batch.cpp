#include "report/input/batch.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "pinbad/base/hash.h"
#include "pinbad/base/text.h"

namespace pinbad::report {
namespace {

// Enough to pay for bringing each report into the cache, and few enough that the columns stay near it.
constexpr std::size_t kRequestsWanted = 16384;
constexpr std::size_t kTimersWanted = 32768;
constexpr std::size_t kColumnsMax = 48;

using pool::Heap;
using pool::RequestRecord;
using pool::TimerRecord;

pool::Ref RequestRecord::* name_member(Attribute attribute) {
  switch (attribute) {
    case Attribute::hostname:
      return &RequestRecord::hostname;
    case Attribute::server_name:
      return &RequestRecord::server_name;
    case Attribute::script_name:
      return &RequestRecord::script_name;
    default:
      return &RequestRecord::schema;
  }
}

}  // namespace

template <typename Key, typename T>
template <typename Fill>
auto Batch::Columns<Key, T>::get(Source source, const Key& key, std::size_t count, Fill fill) -> const Column& {
  const auto is_wanted = [&](const Column& column) { return column.source == source && column.key == key; };
  if (const auto found = std::ranges::find_if(filled_, is_wanted); found != filled_.end()) return *found;

  if (spare_.empty()) spare_.emplace_back();
  filled_.splice(filled_.end(), spare_, spare_.begin());
  Column& column = filled_.back();
  column.source = source;
  column.key = key;
  column.longest = 0;
  column.values.resize(count);
  fill(column);
  return column;
}

void Batch::load(ArrivalOrder& order) {
  while (!order.empty() && request_count() < kRequestsWanted && timer_requests_.size() < kTimersWanted) {
    const pool::Span span = order.take();
    runs_.push_back({span, span.block->arrival(span.begin), request_count()});
    for (std::uint32_t row = span.begin; row < span.end; ++row) {
      timer_requests_.insert(timer_requests_.end(), span.block->request(row).timer_count, request_count());
      first_timers_.push_back(static_cast<std::uint32_t>(timer_requests_.size()));
    }
  }
  for (const Run& run : runs_) runs_by_block_.push_back(&run);
  std::ranges::sort(runs_by_block_, {}, [](const Run* run) { return std::pair(run->span.serial, run->span.begin); });
}

void Batch::clear() {
  runs_.clear();
  runs_by_block_.clear();
  first_timers_.resize(1);
  timer_requests_.clear();
  drop_columns();
}

void Batch::shed_columns() {
  if (words_.size() + numbers_.size() + buckets_.size() > kColumnsMax) drop_columns();
}

void Batch::drop_columns() {
  words_.clear();
  numbers_.clear();
  buckets_.clear();
  for (const WordId word : held_words_) dictionary_.release(word);
  held_words_.clear();
}

std::size_t Batch::event_count(Source source) const {
  return source == Source::requests ? request_count() : timer_requests_.size();
}

template <typename T>
void Batch::spread_over_timers(std::span<const T> of_requests, std::span<T> of_timers) const {
  std::ranges::transform(timer_requests_, of_timers.begin(),
                         [&](std::uint32_t request) { return of_requests[request]; });
}

std::span<const WordId> Batch::words(Source source, const Field& field) { return word_column(source, field).values; }

const Batch::WordColumn& Batch::word_column(Source source, const Field& field) {
  // Usually nothing is long enough to be cut, and then one column serves every width.
  constexpr std::size_t kCharacterBytesMax = 4;
  if (field.width < pool::kTextBytesMax && field.tag.size() + kCharacterBytesMax <= field.width) {
    const WordColumn& whole = word_column(source, {field.attribute, field.tag});
    if (whole.longest <= field.width) return whole;
  }
  return words_.get(source, field, event_count(source), [this](WordColumn& column) { fill_words(column); });
}

WordId Batch::intern(std::string_view text, WordColumn& column) {
  text = cut_utf8(text, column.key.width);
  column.longest = std::max(column.longest, text.size());
  return held_words_.emplace_back(dictionary_.intern(text));
}

void Batch::fill_words(WordColumn& column) {
  const Field& field = column.key;
  if (column.source == Source::timers && !is_of_timer(field.attribute)) {
    const WordColumn& of_requests = word_column(Source::requests, field);
    spread_over_timers<WordId>(of_requests.values, column.values);
    column.longest = of_requests.longest;
  } else if (field.attribute == Attribute::any_tag) {
    const WordColumn& own = word_column(Source::timers, {Attribute::timer_tag, field.tag, field.width});
    const WordColumn& inherited = word_column(Source::timers, {Attribute::request_tag, field.tag, field.width});
    std::ranges::transform(own.values, inherited.values, column.values.begin(),
                           [](WordId first, WordId second) { return first != kMissingWord ? first : second; });
    column.longest = std::max(own.longest, inherited.longest);
  } else if (field.attribute == Attribute::timer_tag_set) {
    fill_tag_sets(column);
  } else if (is_tag(field.attribute)) {
    fill_tags(column);
  } else if (is_text(field.attribute)) {
    fill_names(column);
  } else {
    fill_number_words(column);
  }
}

void Batch::fill_number_words(WordColumn& column) {
  absl::flat_hash_map<std::uint64_t, WordId> words;
  std::ranges::transform(numbers(column.source, column.key.attribute), column.values.begin(),
                         [&](std::uint64_t number) {
                           const auto [entry, is_new] = words.try_emplace(number);
                           if (is_new) entry->second = intern(std::to_string(number), column);
                           return entry->second;
                         });
}

void Batch::fill_names(WordColumn& column) {
  const auto member = name_member(column.key.attribute);
  for_each_request([this](Heap) { word_of_text_.clear(); },
                   [&](Heap heap, const RequestRecord& record, std::uint32_t request) {
                     const pool::Ref ref = record.*member;
                     column.values[request] = word_of_text_.get(ref, [&] { return intern(heap.text(ref), column); });
                   });
}

void Batch::fill_tags(WordColumn& column) {
  const std::string_view name = cut_utf8(column.key.tag, column.key.width);
  const auto find = [&](Heap heap, std::span<const pool::Tag> tags) {
    for (const pool::Tag tag : tags) {
      const auto is_wanted = [&] { return cut_utf8(heap.text(tag.name), column.key.width) == name; };
      if (is_wanted_name_.get(tag.name, is_wanted) != 0) {
        return word_of_text_.get(tag.value, [&] { return intern(heap.text(tag.value), column); });
      }
    }
    return kMissingWord;
  };
  for_each_request(
      [this](Heap) {
        word_of_text_.clear();
        is_wanted_name_.clear();
      },
      [&](Heap heap, const RequestRecord& record, std::uint32_t request) {
        if (column.source == Source::requests) {
          column.values[request] = find(heap, heap.tags(record));
          return;
        }
        WordId* out = column.values.data() + first_timer(request);
        for (const TimerRecord& timer : heap.timers(record)) *out++ = find(heap, heap.tags(timer));
      });
}

void Batch::fill_tag_sets(WordColumn& column) {
  absl::flat_hash_map<std::string_view, WordId, TextHash>
      words;  // By the bytes of a timer's tags, which name texts of one block.
  std::string text;
  for_each_request([&](Heap) { words.erase(words.begin(), words.end()); },
                   [&](Heap heap, const RequestRecord& record, std::uint32_t request) {
                     WordId* out = column.values.data() + first_timer(request);
                     for (const TimerRecord& timer : heap.timers(record)) {
                       const std::span<const pool::Tag> tags = heap.tags(timer);
                       const auto [entry, is_new] =
                           words.try_emplace({reinterpret_cast<const char*>(tags.data()), tags.size_bytes()});
                       if (is_new) {
                         pool::format_tag_set(heap, tags, text);
                         entry->second = intern(text, column);
                       }
                       *out++ = entry->second;
                     }
                   });
}

std::span<const std::uint64_t> Batch::numbers(Source source, Attribute attribute) {
  const auto fill = [&](auto& column) {
    if (attribute == Attribute::one || attribute == Attribute::distinct_request) {
      std::ranges::fill(column.values, 1);
    } else if (source == Source::timers && !is_of_timer(attribute)) {
      spread_over_timers<std::uint64_t>(numbers(Source::requests, attribute), column.values);
    } else {
      fill_numbers(attribute, column.values);
    }
  };
  return numbers_.get(source, attribute, event_count(source), fill).values;
}

void Batch::fill_numbers(Attribute attribute, std::span<std::uint64_t> values) const {
  const auto of_requests = [&](auto read) {
    for_each_request([](Heap) {},
                     [&](Heap, const RequestRecord& record, std::uint32_t request) { values[request] = read(record); });
  };
  const auto of_timers = [&](auto read) {
    for_each_request([](Heap) {},
                     [&](Heap heap, const RequestRecord& record, std::uint32_t request) {
                       std::uint64_t* out = values.data() + first_timer(request);
                       for (const TimerRecord& timer : heap.timers(record)) *out++ = read(timer);
                     });
  };
  using pool::to_micros;
  // clang-format off
  switch (attribute) {
    case Attribute::status:           return of_requests([](auto& r) { return r.numbers.status; });
    case Attribute::is_error:         return of_requests([](auto& r) { return r.numbers.status >= 500; });
    case Attribute::request_time:     return of_requests([](auto& r) { return to_micros(r.numbers.time); });
    case Attribute::ru_utime:         return of_requests([](auto& r) { return to_micros(r.numbers.ru_utime); });
    case Attribute::ru_stime:         return of_requests([](auto& r) { return to_micros(r.numbers.ru_stime); });
    case Attribute::document_size:    return of_requests([](auto& r) { return r.numbers.document_size; });
    case Attribute::memory_peak:      return of_requests([](auto& r) { return r.numbers.memory_peak; });
    case Attribute::memory_footprint: return of_requests([](auto& r) { return r.numbers.memory_footprint; });
    case Attribute::timer_count:      return of_requests([](auto& r) { return r.timer_count; });
    case Attribute::timer_value:      return of_timers([](auto& t) { return to_micros(t.numbers.value); });
    case Attribute::timer_hits:       return of_timers([](auto& t) { return t.numbers.hits; });
    case Attribute::timer_ru_utime:   return of_timers([](auto& t) { return to_micros(t.numbers.ru_utime); });
    case Attribute::timer_ru_stime:   return of_timers([](auto& t) { return to_micros(t.numbers.ru_stime); });
    default:                          throw std::logic_error("the attribute is not a stored number");
  }
  // clang-format on
}

std::span<const std::uint32_t> Batch::buckets(Source source, const HistogramSpec& histogram) {
  const auto fill = [&](auto& column) {
    std::ranges::transform(
        numbers(source, histogram.sample), numbers(source, histogram.weight), column.values.begin(),
        [&](std::uint64_t sample, std::uint64_t weight) {
          return histogram.scale.bucket_of(static_cast<double>(sample) / static_cast<double>(weight));
        });
  };
  return buckets_.get(source, histogram, event_count(source), fill).values;
}

}  // namespace pinbad::report
