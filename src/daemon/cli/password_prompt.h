#pragma once

#include <string>

namespace pinbad::daemon {

// Reads a line of standard input. On a terminal it prompts, and hides what is typed.
[[nodiscard]] std::string ask_password();

}  // namespace pinbad::daemon
