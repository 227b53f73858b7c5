#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "pinbad/pool/request_copy.h"
#include "pinbad/report/samples.h"
#include "pinbad/report/snapshot.h"

namespace pinbad::pool {
struct Extent;
}

// What a reader asks of the builder, and what it gets.
namespace pinbad::report {

struct SlowRequest {
  std::uint64_t id;
  Moment arrival;
  pool::RequestCopy request;
};
using SlowRequestList = std::vector<std::shared_ptr<const SlowRequest>>;

inline constexpr std::size_t kSeenTagBytesMax = 64;  // Names and examples are cut to this.

struct SeenTag {
  std::int64_t id;  // Among the timer tags or the request tags: from 0 as first seen, and never reused.
  std::string name;
  bool of_timer;
  std::size_t value_count;  // Distinct values lately.
  bool has_more_values;     // Counting stopped at `value_count`.
  std::vector<std::string> examples;
  WallTime last_seen;
};

struct ReadRequest {
  std::vector<ReportRef> reports;  // Those not started yet are started.
  bool stats = false;
  bool raw = false;
  bool slow_requests = false;
  bool tags = false;
  bool samples = false;

  // Called now and then while the reader waits for the builder. May throw to end the wait.
  std::function<void()> check_interrupt;

  // Called with the bytes that a report of a family is about to take, to group its rows. May throw to refuse.
  std::function<void(std::size_t)> charge;

  void include(const ReadRequest& other);  // Asks for all that `other` does, too.
};

// A reader's hold on memory that the builder may want back. When readers keep too much alive that the reports have let
// go of, the builder asks those with the largest and oldest holds to stop.
struct Hold {
  std::size_t bytes;  // The most that it can keep alive.
  Instant since;
  std::stop_source stop;
};

// The raw requests that the pool has had to forget.
struct RawGap {
  WallTime until;
  bool is_in_window;  // They would still show, if the pool were larger.
};

// The answer to a ReadRequest. All of it shows the same requests, and is immutable. What was not asked for is null.
// No part may outlive the builder.
struct Reading {
  std::vector<std::shared_ptr<const Snapshot>> reports;  // In the order of the request's.
  // Of all that have started, by serial number. The rows of a report of a family are right only in its snapshot.
  std::shared_ptr<const std::map<std::uint64_t, ReportStats>> stats;
  std::shared_ptr<const pool::Extent> raw;
  std::optional<RawGap> raw_gap;
  std::shared_ptr<const SlowRequestList> slow_requests;
  std::shared_ptr<const std::vector<SeenTag>> tags;
  std::shared_ptr<const SampleList> samples;

  Duration lag{};              // How old it is: under 50 ms, unless packets come faster than they can be counted.
  std::size_t list_bytes = 0;  // Of the lists that were made for it, which no budget of the builder's counts.
  std::shared_ptr<Hold> hold;  // To be kept for as long as any other part is.
};

}  // namespace pinbad::report
