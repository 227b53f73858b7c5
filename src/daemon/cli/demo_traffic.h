#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "pinbad/base/clock.h"

namespace pinbad::daemon {

// The requests of a made-up web shop with a blog and an API. For the last 85 s of every five minutes, a bad release
// slows the checkout's calls to its payment provider. The same seed gives the same packets. Not thread-safe.
class DemoTraffic {
 public:
  explicit DemoTraffic(std::uint64_t seed);
  ~DemoTraffic();

  // One datagram, for a request that ends `elapsed` after the start.
  [[nodiscard]] std::string next(Duration elapsed);

 private:
  class Generator;
  std::unique_ptr<Generator> generator_;
};

}  // namespace pinbad::daemon
