#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <absl/container/node_hash_map.h>

#include "incident/expectation/series.h"
#include "incident/key_hash.h"
#include "pinbad/base/memory.h"
#include "pinbad/incident/finder.h"

namespace pinbad::incident {

// All that is known of one key.
struct KeyPast {
  Series series;
  Habits habits;
};

// About the rate of the baseline that ends with a key's last request. It tells when a silence is worth a search.
class FadingRate {
 public:
  // The key had `requests` in a step of the length `covered`, and the site has now had `site_steps`.
  void add(double requests, double covered, double site_steps);

  [[nodiscard]] double per_step() const { return requests_ / std::max(steps_, 1.0); }

 private:
  double requests_ = 0;
  double steps_ = 0;
  double site_steps_ = 0;  // At the last request.
};

// The past of each key that has had traffic lately, as far as memory allows. A step costs nothing for the keys that it
// lacks: their empty steps are added when they are next looked at.
class Past {
 public:
  struct Entry : KeyPast {
   private:
    friend Past;
    Sums counted;  // The site's steps and requests, as far as the series has them.
    WallTime until;
    FadingRate rate;
    std::size_t bytes = 0;
  };
  using Item = std::pair<const Key, Entry>;

  Past(const FinderOptions& options, MemoryBudget& memory, std::size_t bytes_max, const LongMemory& habits);

  // Returns the keys that the step had, and those whose silence could matter by now. Valid until the next call.
  std::span<Item* const> add(const ClosedStep& step);

  [[nodiscard]] KeyPast* find(const Key& key);  // Null if it is not known.

  // Calls visit(key, past) for each key of the dimension.
  void for_each(Dimension dimension, auto visit) {
    for (auto& [key, entry] : keys_) {
      if (key.dimension == dimension) visit(key, catch_up(entry));
    }
  }

  // Has every key forget that time.
  void forget(Interval time) {
    for (auto& [key, entry] : keys_) catch_up(entry).series.forget(time);
  }

  // Whether the key came after the first steps, and not long before `time`.
  [[nodiscard]] bool is_newcomer(const Series& series, WallTime time) const;

  [[nodiscard]] WallTime now() const { return now_; }  // The end of the latest step.
  [[nodiscard]] LongMemory long_memory() const;
  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] std::uint64_t keys_skipped() const { return keys_skipped_; }

 private:
  KeyPast& catch_up(Entry& entry);
  [[nodiscard]] Period period_of(const KeyCounts& counts, Interval time, const Sums& site);
  void charge(Item& item);
  void learn_rates(WallTime slot);
  void forget_idle_keys();
  void forget_thinnest_keys();

  const FinderOptions options_;
  absl::node_hash_map<Key, Entry, KeyHash, KeyEqual> keys_;
  std::vector<Item*> to_examine_;
  MemoryLease lease_;
  const std::size_t bytes_max_;
  Sums site_;  // Steps and requests so far.
  WallTime began_ = WallTime::max();
  WallTime now_;
  std::uint64_t steps_ = 0;
  std::uint64_t keys_skipped_ = 0;
  HistogramSum scratch_;
};

}  // namespace pinbad::incident
