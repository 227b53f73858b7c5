#pragma once

#include <mutex>

namespace pinbad::report {

// A mutex that the thread which has just released it cannot take again ahead of one that waits.
class FairMutex {
 public:
  void lock() {
    const std::lock_guard turn(turn_);
    held_.lock();
  }
  void unlock() { held_.unlock(); }

 private:
  std::mutex turn_;
  std::mutex held_;
};

}  // namespace pinbad::report
