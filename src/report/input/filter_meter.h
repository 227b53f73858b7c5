#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

#include "pinbad/base/clock.h"

namespace pinbad::report {

// Keeps a costly expression from holding up the builder. A report's filters may take kPerEvent of CPU time for each
// event that they are shown. What they take beyond that comes out of a reserve which all reports share, and which
// refills at a twentieth of real time; a report that overdraws it must stop. Not thread-safe.
class FilterMeter {
 public:
  static constexpr Duration kPerEvent{10};  // Microseconds. A plain test takes a hundredth of that.

  explicit FilterMeter(const Clock& clock) : clock_(clock), refilled_(clock.now()) {}

  // A report begins a batch.
  void start(std::size_t events) {
    paid_until_ = thread_cpu_time() + kPerEvent * static_cast<Duration::rep>(events);
    last_check_ = clock_.now();
  }

  // To be asked after each test. Reads the CPU clock, which takes a system call, only now and then.
  [[nodiscard]] bool is_overdrawn() {
    const Instant now = clock_.now();
    if (now - last_check_ < kCheckEvery) return false;
    last_check_ = now;
    const Duration excess = std::max(thread_cpu_time() - paid_until_, Duration(0));
    paid_until_ += excess;
    const Duration reserve = std::min(reserve_ + (now - std::exchange(refilled_, now)) / 20, kReserveMax);
    reserve_ = std::max(reserve - excess, Duration(0));
    return excess > reserve;
  }

 private:
  static constexpr Duration kCheckEvery = std::chrono::milliseconds(5);
  static constexpr Duration kReserveMax = std::chrono::milliseconds(100);

  const Clock& clock_;
  Duration paid_until_{};  // On the thread's CPU clock.
  Duration reserve_ = kReserveMax;
  Instant refilled_;
  Instant last_check_;
};

}  // namespace pinbad::report
