#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <utility>

#include "pinbad/base/clock.h"

namespace pinbad::report {

// The CPU time that all reports' filters together may take beyond their due. It refills at a twentieth of real time.
// Thread-safe.
class FilterReserve {
 public:
  explicit FilterReserve(const Clock& clock) : clock_(clock), refilled_(clock.now()) {}

  [[nodiscard]] Instant now() const { return clock_.now(); }

  // False if it had less, and is now empty.
  [[nodiscard]] bool draw(Duration time) {
    const std::scoped_lock lock(mutex_);
    const Instant now = clock_.now();
    const Duration available = std::min(left_ + (now - std::exchange(refilled_, now)) / 20, kMax);
    left_ = std::max(available - time, Duration(0));
    return time <= available;
  }

 private:
  static constexpr Duration kMax = std::chrono::milliseconds(100);

  const Clock& clock_;
  std::mutex mutex_;
  Duration left_ = kMax;
  Instant refilled_;
};

// Keeps a costly expression from holding up the builder. A report's filters may take kPerEvent of CPU time for each
// event that they are shown. What they take beyond that comes out of the reserve, and a report that overdraws it must
// stop. For one report and one batch, on one thread.
class FilterMeter {
 public:
  static constexpr Duration kPerEvent{10};  // Microseconds. A plain test takes a hundredth of that.

  FilterMeter(FilterReserve& reserve, std::size_t events)
      : reserve_(reserve),
        paid_until_(thread_cpu_time() + kPerEvent * static_cast<Duration::rep>(events)),
        last_check_(reserve.now()) {}

  // To be asked after each test. Reads the CPU clock, which takes a system call, only now and then.
  [[nodiscard]] bool is_overdrawn() {
    const Instant now = reserve_.now();
    if (now - last_check_ < kCheckEvery) return false;
    last_check_ = now;
    const Duration excess = std::max(thread_cpu_time() - paid_until_, Duration(0));
    paid_until_ += excess;
    return !reserve_.draw(excess);
  }

 private:
  static constexpr Duration kCheckEvery = std::chrono::milliseconds(5);

  FilterReserve& reserve_;
  Duration paid_until_;  // On the thread's CPU clock.
  Instant last_check_;
};

}  // namespace pinbad::report
