#pragma once

#include <functional>
#include <stop_token>
#include <thread>

namespace pinbad {

// The one way to start a thread. `name`, of at most 15 bytes, shows in top and in debuggers. Destroying the result asks
// `body` to stop, and waits for it. An exception that leaves `body` is a bug, and ends the process.
// Throws std::system_error if the system has no thread to give.
[[nodiscard]] std::jthread start_thread(const char* name, std::function<void(const std::stop_token&)> body);

}  // namespace pinbad
