#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "pinbad/base/clock.h"

namespace pinbad::auth {

// Slows the guessing of passwords. After a few failures of one user from one address, every answer to that pair waits,
// a success too: otherwise a guesser would learn enough from a short silence. Thread-safe.
class LoginThrottle {
 public:
  static constexpr std::size_t kFreeFailures = 3;
  static constexpr Duration kFirstDelay = std::chrono::milliseconds(250);
  static constexpr Duration kDelayMax = std::chrono::seconds(2);
  static constexpr Duration kMemory = std::chrono::minutes(5);
  static constexpr std::size_t kWaitingMax = 32;  // Bounds both the threads that wait and the rate of guesses.
  static constexpr std::size_t kPairsMax = 1024;

  // Records an attempt, and gives the time for which its answer must wait. Call done_waiting() after a wait that is
  // not zero. Gives nothing if too many wait already: then the attempt must be refused whatever its password.
  [[nodiscard]] std::optional<Duration> attempt(const std::string& pair, bool succeeded, Instant now);
  void done_waiting();

 private:
  struct Failures {
    std::size_t count = 0;
    Instant last;
  };

  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, Failures> failures_;
  std::size_t waiting_ = 0;
};

}  // namespace pinbad::auth
