#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pinbad/pool/block.h"
#include "pinbad/report/spec.h"
#include "report/input/arrival_order.h"
#include "report/input/dictionary.h"
#include "report/input/ref_memo.h"

namespace pinbad::report {

// Some thousands of requests and their timers, numbered from 0 in order of arrival, as columns. Each column is made
// when a report first asks for it and then serves the others, so that a report touches only arrays of integers.
// Not thread-safe.
class Batch {
 public:
  // Requests that arrived together.
  struct Run {
    pool::Span span;
    Moment arrival;
    std::uint32_t first_request;
  };

  explicit Batch(Dictionary& dictionary) : dictionary_(dictionary) {}

  // Takes the next requests from `order`. Their blocks must stay readable until clear().
  void load(ArrivalOrder& order);
  void clear();

  [[nodiscard]] std::span<const Run> runs() const { return runs_; }
  [[nodiscard]] std::uint32_t request_count() const { return static_cast<std::uint32_t>(first_timers_.size() - 1); }
  [[nodiscard]] std::uint32_t first_timer(std::uint32_t request) const {
    return first_timers_[request];
  }  // Or the end.
  [[nodiscard]] std::span<const std::uint32_t> timer_requests() const { return timer_requests_; }

  // One entry for each event of `source`. Valid until clear() or shed_columns().
  [[nodiscard]] std::span<const WordId> words(Source source, const Field& field);
  [[nodiscard]] std::span<const std::uint64_t> numbers(Source source, Attribute attribute);
  [[nodiscard]] std::span<const std::uint32_t> buckets(Source source, const HistogramSpec& histogram);

  // Nothing for kMissingWord.
  [[nodiscard]] std::optional<std::string_view> text(WordId word) const {
    return word == kMissingWord ? std::nullopt : std::optional(dictionary_.text(word));
  }

  // Call between reports: it bounds the memory of columns, however many different ones the reports want.
  void shed_columns();

  // Calls enter(heap) for each block, and then visit(heap, record, request) for its requests.
  template <typename Enter, typename Visit>
  void for_each_request(Enter enter, Visit visit) const {
    const pool::Block* current = nullptr;
    for (const Run* run : runs_by_block_) {
      const pool::Heap heap = run->span.block->heap();
      if (std::exchange(current, run->span.block) != run->span.block) enter(heap);
      std::uint32_t request = run->first_request;
      for (std::uint32_t row = run->span.begin; row < run->span.end; ++row)
        visit(heap, current->request(row), request++);
    }
  }

 private:
  template <typename Key, typename T>
  class Columns {
   public:
    struct Column {
      Source source;
      Key key;
      std::vector<T> values;
      std::size_t longest = 0;  // Of words, in bytes.
    };

    // Calls fill(column), with `count` values to write, unless it was filled since clear().
    template <typename Fill>
    const Column& get(Source source, const Key& key, std::size_t count, Fill fill);
    void clear() { spare_.splice(spare_.begin(), filled_); }
    [[nodiscard]] std::size_t size() const { return filled_.size(); }

   private:
    std::list<Column> filled_;
    std::list<Column> spare_;  // Kept for their memory.
  };
  using WordColumn = Columns<Field, WordId>::Column;

  void drop_columns();
  [[nodiscard]] std::size_t event_count(Source source) const;
  [[nodiscard]] const WordColumn& word_column(Source source, const Field& field);
  [[nodiscard]] WordId intern(std::string_view text, WordColumn& column);
  void fill_words(WordColumn& column);
  void fill_number_words(WordColumn& column);
  void fill_names(WordColumn& column);
  void fill_tags(WordColumn& column);
  void fill_tag_sets(WordColumn& column);
  void fill_numbers(Attribute attribute, std::span<std::uint64_t> values) const;

  template <typename T>
  void spread_over_timers(std::span<const T> of_requests, std::span<T> of_timers) const;

  Dictionary& dictionary_;
  std::vector<Run> runs_;
  std::vector<const Run*> runs_by_block_;
  std::vector<std::uint32_t> first_timers_{0};
  std::vector<std::uint32_t> timer_requests_;
  std::vector<WordId> held_words_;  // One reference each.
  Columns<Field, WordId> words_;
  Columns<Attribute, std::uint64_t> numbers_;
  Columns<HistogramSpec, std::uint32_t> buckets_;
  RefMemo word_of_text_;
  RefMemo is_wanted_name_;
};

}  // namespace pinbad::report
