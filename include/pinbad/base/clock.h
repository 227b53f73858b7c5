#pragma once

#include <atomic>
#include <chrono>

namespace pinbad {

using Duration = std::chrono::microseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;   // Never steps. Drives windows.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;  // May step. Labels things.

// One moment on both clocks.
struct Moment {
  Instant instant;
  WallTime wall;
};

[[nodiscard]] constexpr double to_seconds(Duration duration) { return static_cast<double>(duration.count()) / 1e6; }

// The start of the `unit` that `time` is in, counting units from its clock's epoch.
template <typename TimePoint>
[[nodiscard]] constexpr TimePoint round_down(TimePoint time, Duration unit) {
  return time - (time.time_since_epoch() % unit + unit) % unit;
}

// The end of that unit.
template <typename TimePoint>
[[nodiscard]] constexpr TimePoint next_edge(TimePoint time, Duration unit) {
  return round_down(time, unit) + unit;
}

// Loops read an injected clock once per batch and pass the value down. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual WallTime wall() const = 0;
  [[nodiscard]] Moment moment() const { return {now(), wall()}; }
};

// The machine's clocks. now() keeps counting while the machine is suspended.
class SystemClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override;
  [[nodiscard]] WallTime wall() const override;
};

// Moves only when told to. Starts at 2026-01-01 00:00:00 UTC.
class ManualClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return Instant(Duration(elapsed_)); }
  [[nodiscard]] WallTime wall() const override { return WallTime(Duration(wall_offset_ + elapsed_)); }

  void advance(Duration by) { elapsed_ += by.count(); }
  void step_wall(Duration by) { wall_offset_ += by.count(); }

 private:
  std::atomic<Duration::rep> elapsed_ = 0;
  std::atomic<Duration::rep> wall_offset_ = 1'767'225'600'000'000;
};

// CPU time that the calling thread has used.
[[nodiscard]] Duration thread_cpu_time();

}  // namespace pinbad
