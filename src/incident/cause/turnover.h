#pragma once

#include <deque>

#include "incident/expectation/past.h"

namespace pinbad::incident {

// Tells names that come and go in the ordinary course of things from those that have died.
class Turnover {
 public:
  explicit Turnover(const FinderOptions& options) : options_(options) {}

  // Counts the hosts now and then. Call it after each step.
  void learn(Past& past);

  // Whether the key of a falling rate was replaced by another, is a page that had only just come, or is a host that the
  // traffic no longer needs.
  [[nodiscard]] bool explains(const Symptom& fall, Past& past) const;

  // Whether a page's rate has changed only since paths have moved between a name such as /docs/{id} and names of their
  // own. They do as pinbad learns a site's paths, which it does anew at each start.
  [[nodiscard]] static bool is_renamed(const Symptom& change, Past& past);

  // Whether the key of a rising rate has only taken over what others of its sort have lost, as a host does when others
  // stop.
  [[nodiscard]] static bool has_only_moved(const Symptom& rise, Past& past);

 private:
  struct Census {
    WallTime time;
    double hosts;
    double load;  // Requests a step, for each of them.
  };

  [[nodiscard]] Census count_hosts(Past& past, WallTime since) const;
  [[nodiscard]] bool is_replaced(const Symptom& fall, Past& past) const;
  [[nodiscard]] bool is_spare(const Symptom& fall, Past& past) const;

  const FinderOptions options_;
  std::deque<Census> censuses_;  // Of the last day.
  WallTime next_census_;
};

}  // namespace pinbad::incident
