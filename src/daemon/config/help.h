#pragma once

#include <string>

namespace pinbad::daemon {

// For --help.
[[nodiscard]] std::string help_text();

// For --help=markdown: the tables of docs/settings.md.
[[nodiscard]] std::string settings_markdown();

}  // namespace pinbad::daemon
