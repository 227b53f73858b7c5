#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "incident/key_hash.h"
#include "pinbad/base/memory.h"
#include "pinbad/incident/incident.h"
#include "pinbad/incident/input.h"

namespace pinbad::incident {

// A key's number in one SampleTable.
using Term = std::uint32_t;
using Terms = std::vector<Term>;

// The time before a change, and the time since.
struct Comparison {
  Interval baseline;
  WallTime start;
  WallTime end;
  Duration step;
  std::vector<Interval> left_out;  // Times since `start` whose samples do not count.
};

// The samples from both sides of a change, with numbers in place of their texts.
class SampleTable {
 public:
  // All the timers of a request that have the same tags.
  struct Timer {
    std::uint32_t tag_set;
    float seconds;
    float hits;
  };

  struct Request {
    WallTime time;
    bool during;
    bool failed;
    bool has_time;
    std::uint32_t status;
    float weight;
    float seconds;
    float memory_peak;
    float memory_footprint;
    std::uint32_t first_term;
    std::uint32_t term_count;
    std::uint32_t first_timer;
    std::uint32_t timer_count;

    [[nodiscard]] bool is_refused() const { return status / 100 == 4; }
    [[nodiscard]] bool is_turned_away() const { return status >= 300 && !failed; }  // Redirected or refused.
  };

  // Takes as many samples as `memory` has room for, up to a number that is ample.
  SampleTable(const SampleSource& samples, const Comparison& comparison, MemoryBudget& memory);

  [[nodiscard]] const Comparison& comparison() const { return comparison_; }
  [[nodiscard]] std::span<const Request> requests() const { return requests_; }

  // Its script, host and server, then its tags.
  [[nodiscard]] std::span<const Term> terms(const Request& request) const {
    return std::span(terms_).subspan(request.first_term, request.term_count);
  }
  [[nodiscard]] Term page(const Request& request) const { return terms(request)[0]; }
  [[nodiscard]] Term host(const Request& request) const { return terms(request)[1]; }
  [[nodiscard]] Term server(const Request& request) const { return terms(request)[2]; }
  [[nodiscard]] std::span<const Timer> timers(const Request& request) const {
    return std::span(timers_).subspan(request.first_timer, request.timer_count);
  }
  [[nodiscard]] std::span<const Term> tags(std::uint32_t tag_set) const { return tag_sets_[tag_set]; }

  // The seconds and hits of those of the request's timers that have all of `tags`.
  [[nodiscard]] Timer sum_of_timers(const Request& request, std::span<const Term> tags) const;

  // Counted from the start of the change.
  [[nodiscard]] std::int64_t step_of(const Request& request) const {
    return (request.time - comparison_.start) / comparison_.step;
  }

  // So many steps of the change, in which the requests took longest by the seconds that are given for them.
  [[nodiscard]] std::set<std::int64_t> slowest_steps(std::span<const std::pair<const Request*, double>> times,
                                                     std::size_t count) const;

  [[nodiscard]] std::size_t term_count() const { return keys_.size(); }
  [[nodiscard]] const Key& key(Term term) const { return keys_[term]; }
  [[nodiscard]] bool is_of_timer(Term term) const { return keys_[term].dimension == Dimension::timer_tag; }

  // Sorted.
  [[nodiscard]] std::vector<Key> keys(std::span<const Term> terms) const;

  // What a sample must have to belong to all of `keys`. Nothing if no sample does.
  [[nodiscard]] std::optional<Terms> find(std::span<const Key> keys) const;

 private:
  [[nodiscard]] bool try_load(const SampleSource& samples, std::size_t count_max);
  void add(const Sample& sample);
  [[nodiscard]] Term intern(KeyView key);
  [[nodiscard]] std::uint32_t intern_tag_set(std::span<const SampleTag> tags);

  Comparison comparison_;
  MemoryLease lease_;
  std::vector<Request> requests_;
  Terms terms_;
  std::vector<Timer> timers_;
  std::deque<Key> keys_;
  absl::flat_hash_map<KeyView, Term, KeyHash, KeyEqual> terms_by_key_;  // Its views are into `keys_`.
  std::vector<Terms> tag_sets_;
  absl::flat_hash_map<Terms, std::uint32_t> tag_sets_by_terms_;
  Terms scratch_;
};

[[nodiscard]] inline bool has(std::span<const Term> terms, Term wanted) {
  return std::ranges::find(terms, wanted) != terms.end();
}

[[nodiscard]] inline Terms joined(Terms a, const Terms& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

[[nodiscard]] inline bool has_all(std::span<const Term> terms, std::span<const Term> wanted) {
  return std::ranges::all_of(wanted, [&](Term term) { return has(terms, term); });
}

}  // namespace pinbad::incident
