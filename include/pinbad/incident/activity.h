#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "pinbad/base/histogram.h"

namespace pinbad::incident {

// What a key did over some steps.
struct Sums {
  double steps = 0;
  double requests = 0;
  double errors = 0;
  double seconds = 0;
  double memory_peak = 0;
  double memory_footprint = 0;
  double log_time = 0;  // Of the natural logarithms of the times in the histogram, scaled to one for each request.
  double log_time_squares = 0;

  void add(const Sums& other, double factor = 1) {
    steps += factor * other.steps;
    requests += factor * other.requests;
    errors += factor * other.errors;
    seconds += factor * other.seconds;
    memory_peak += factor * other.memory_peak;
    memory_footprint += factor * other.memory_footprint;
    log_time += factor * other.log_time;
    log_time_squares += factor * other.log_time_squares;
  }
};

// How requests spread over bands of time. A band is four log-scale buckets, or 8%.
class Distribution {
 public:
  static constexpr std::uint32_t kBucketsPerBand = 4;
  static constexpr std::uint32_t kBands = 288;  // The last takes all beyond an hour.

  [[nodiscard]] static std::uint32_t band_of_bucket(std::uint32_t bucket);
  [[nodiscard]] static std::uint32_t band_of(double seconds);

  void add(std::uint32_t band, double requests) { counts[band] += requests; }
  void add(const Distribution& other);

  // Requests in `band` and beyond.
  [[nodiscard]] double from(std::uint32_t band) const;

  // In seconds; 0 if there are no requests.
  [[nodiscard]] double percentile(double percent) const;

  std::array<double, kBands> counts{};
};

struct Activity {
  Sums sums;
  Distribution times;

  void add(const Activity& other) {
    sums.add(other.sums);
    times.add(other.times);
  }
};

// What is watched for a change. Each is a ratio of two sums.
enum class Signal : std::uint8_t {
  slow_share,  // Of requests, or of a timer's hits, that take at least some time.
  timer_time,  // In each request that has the timer. This also rises with the number of calls.
  error_share,
  rate,
  silence,  // The rate, watched for a fall to nothing.
  memory_peak,
  memory_footprint,
};

struct Metric {
  Signal signal = Signal::slow_share;
  std::uint32_t slow_band = 0;  // For Signal::slow_share: the first band that is slow.
};

}  // namespace pinbad::incident
