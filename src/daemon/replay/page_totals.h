#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pinbad/report/builder.h"

namespace pinbad::daemon {

// Adds up each page's requests for a replay's summary, which costs less than keeping all steps of a timeline.
class PageTotals {
 public:
  struct Page {
    std::string name;
    std::uint64_t requests;
    std::uint64_t errors;
    Duration time;
    std::optional<Duration> median;  // These two are nothing if none of its requests has a time.
    std::optional<Duration> p95;
  };

  struct Ranking {
    std::vector<Page> pages;
    Duration time;  // Of all pages, also those that are not listed.
    report::ReportStats stats;
  };

  // Counts from now on, over `window`. `builder` must outlive it.
  PageTotals(report::Builder& builder, Duration window);

  // The first `count` pages by their time, or else by their requests.
  [[nodiscard]] Ranking rank(std::size_t count, bool by_time) const;

 private:
  report::Builder& builder_;
  const report::ReportRef report_;
};

}  // namespace pinbad::daemon
