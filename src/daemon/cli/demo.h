#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "pinbad/base/clock.h"

namespace pinbad::daemon {

struct DemoOptions {
  std::string host;
  std::uint16_t port = 30002;
  std::uint64_t rate = 200;  // Requests a second.
  Duration length{};         // Zero: until stopped.
};

// From the arguments of `pinbad demo`. Throws Failure.
[[nodiscard]] DemoOptions parse_demo_options(std::span<const std::string> arguments);

// Sends made-up traffic, and says so on standard output. Throws Failure.
void run_demo(const DemoOptions& options);

}  // namespace pinbad::daemon
