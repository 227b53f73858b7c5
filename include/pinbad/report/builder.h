#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/base/log.h"
#include "pinbad/pool/record.h"
#include "pinbad/report/snapshot.h"
#include "pinbad/report/spec.h"

namespace pinbad::pool {
class Pool;
class Snapshot;
}  // namespace pinbad::pool

namespace pinbad::report {

class Report;

// Keeps a report alive. It ends soon after its last reference.
using ReportRef = std::shared_ptr<Report>;

struct BuilderOptions {
  Duration window = std::chrono::seconds(900);   // Of the raw requests, slow requests and tags.
  std::size_t memory = std::size_t{512} << 20U;  // For all reports together.
  std::size_t slow_requests_per_script = 3;
};

// What a report has done since it started.
struct ReportStats {
  bool started = false;
  std::uint64_t serial = 0;
  Duration uptime{};
  Duration covered{};
  Duration cpu{};
  std::size_t rows = 0;
  std::size_t bytes = 0;
  std::uint64_t keyless_count = 0;  // The first sum of a report that has no keys.
  std::uint64_t requests_seen = 0;
  std::uint64_t requests_counted = 0;
  std::uint64_t requests_filtered = 0;
  std::uint64_t requests_without_tag = 0;  // They lacked a request tag that is a key.
  std::uint64_t timers_seen = 0;
  std::uint64_t timers_counted = 0;
  std::uint64_t timers_filtered = 0;
  std::vector<std::uint64_t> lacking_key;  // For each key, the events skipped because they lacked its tag.
  std::uint64_t overflow_events = 0;       // Sent to kOtherKey.
  std::uint64_t slices_retired_early = 0;
};

struct SlowRequest {
  std::uint64_t id;
  Moment arrival;
  pool::RequestCopy request;
};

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
  struct Part {
    ReportRef report;
    Wanted wanted;
  };
  std::vector<Part> reports;  // Those not started yet are started.
  std::vector<ReportRef> stats;
  bool raw = false;
  bool slow_requests = false;
  bool tags = false;

  // Both are optional, and may throw to end the reading.
  std::function<void()> check_interrupt;    // Called while it waits for reports to start, and between copies.
  std::function<void(std::size_t)> charge;  // Told the bytes of each copy, before the next is made.
};

// The answer to a ReadRequest. All of it shows the same requests.
struct Reading {
  std::vector<std::shared_ptr<const Snapshot>> reports;
  std::vector<ReportStats> stats;
  std::shared_ptr<const pool::Snapshot> raw;
  std::vector<std::shared_ptr<const SlowRequest>> slow_requests;
  std::vector<SeenTag> tags;
  Duration lag{};  // How far behind it is; zero unless packets come faster than they can be counted.
};

struct BuilderUsage {
  std::size_t reports = 0;  // Started.
  std::size_t bytes = 0;
  std::size_t bytes_max = 0;
  std::size_t words = 0;  // Distinct key texts.
  std::size_t word_bytes = 0;
  std::uint64_t overflow_events = 0;
  std::uint64_t slices_retired_early = 0;
};

// Keeps all reports current from the pool, inside one memory budget. Thread-safe: run() counts in large batches, and a
// reader first counts what has arrived since, under the same lock.
class Builder {
 public:
  Builder(pool::Pool& pool, const Clock& clock, const BuilderOptions& options, const Log& log);
  ~Builder();

  // The report for `spec`. It costs nothing until it is started or read.
  [[nodiscard]] ReportRef acquire(const ReportSpec& spec);

  // Fills the report from the pool and keeps it current from then on. Does nothing if it has started.
  void start(const ReportRef& report);

  [[nodiscard]] Reading read(const ReadRequest& request);

  // Empties the pool and every report but the `forever` ones.
  void forget();

  // Counts all that has been published, and expires what is old.
  void catch_up();

  // The builder thread: catches up about once a second, and sooner under load.
  void run(const std::stop_token& stop);

  // Neither waits for the lock.
  [[nodiscard]] BuilderUsage usage() const;
  [[nodiscard]] Instant last_progress() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace pinbad::report
