#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include <absl/container/node_hash_map.h>

#include "incident/key_hash.h"
#include "pinbad/base/memory.h"
#include "pinbad/incident/activity.h"
#include "pinbad/incident/incident.h"
#include "pinbad/incident/input.h"

namespace pinbad::incident {

inline constexpr double kStepsInHour = 360;
inline constexpr double kStepsInDay = 24 * kStepsInHour;

// One or more steps of one key. It starts with a step that had requests, and reaches to the next period.
struct Period {
  WallTime start;
  Sums sums;
  std::string bands;  // A histogram in its stored form, of Distribution's bands.
};

[[nodiscard]] Activity activity_of(std::span<const Period> periods);

// The past of one key, in a bounded number of periods that grow longer with age. Empty steps take no period, so a thin
// key pools as many steps as it needs.
class Series {
 public:
  // What has been done about this key's changes of one kind.
  struct Review {
    WallTime baseline_from;  // A change began here that is accounted for. What came before is no baseline any more.
    WallTime looked_at;      // When samples last left a change in doubt,
    double evidence = 0;     // and how strong it was then.
  };

  void add(Period period, HistogramSum& scratch);
  void add_idle(double steps) { idle_steps_ += steps; }

  // Forgets all from `time` on, so that an incident does not become the baseline for the next one.
  void forget_from(WallTime time);

  // For the end of a long gap in the periods. The time of day is another, so earlier rates are no baseline.
  void restart_rate_at(WallTime time) {
    review(Kind::traffic).baseline_from = review(Kind::silence).baseline_from = time;
  }

  [[nodiscard]] std::span<const Period> periods() const { return periods_; }
  [[nodiscard]] std::span<const Period> periods(WallTime from, WallTime to = WallTime::max()) const;
  [[nodiscard]] Review& review(Kind kind) { return reviews_[static_cast<std::size_t>(kind)]; }
  [[nodiscard]] const Review& review(Kind kind) const { return reviews_[static_cast<std::size_t>(kind)]; }

  [[nodiscard]] const Sums& total() const { return total_; }
  [[nodiscard]] double idle_steps() const { return idle_steps_; }  // Since the last request. No period has them yet.
  [[nodiscard]] double longest_pause() const { return longest_pause_; }
  [[nodiscard]] double burst_rate() const { return burst_rate_; }  // Its highest rate before it last paused for long.
  [[nodiscard]] std::size_t bytes() const;

  bool is_newcomer = false;  // It was first seen after the finder's first steps.
  double rate_replaced = 0;  // The traffic of stopped hosts that this new host has been taken to replace.

 private:
  void merge_two_periods(HistogramSum& scratch);

  std::vector<Period> periods_;
  std::array<Review, 5> reviews_;
  Sums total_;
  std::size_t band_bytes_ = 0;
  double idle_steps_ = 0;
  double longest_pause_ = 0;
  double highest_rate_ = 0;
  double burst_rate_ = 0;
};

// A series for each key that has had traffic lately, as far as memory allows.
class SeriesTable {
 public:
  using Map = absl::node_hash_map<Key, Series, KeyHash, KeyEqual>;

  SeriesTable(MemoryBudget& memory, std::size_t bytes_max) : lease_(memory), bytes_max_(bytes_max) {}

  // `steps` is the length of `step`, in fine steps. While the whole site is silent, only the key `all` gets older.
  void add(const ClosedStep& step, double steps);

  [[nodiscard]] Series* find(const Key& key);
  [[nodiscard]] Map::iterator begin() { return series_.begin(); }
  [[nodiscard]] Map::iterator end() { return series_.end(); }

 private:
  [[nodiscard]] Period period_of(const KeyCounts& counts, WallTime start, double steps);
  void forget_thinnest();

  Map series_;
  MemoryLease lease_;
  const std::size_t bytes_max_;
  double steps_seen_ = 0;
  HistogramSum scratch_;
};

}  // namespace pinbad::incident
