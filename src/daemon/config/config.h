#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/config/files.h"
#include "daemon/config/settings.h"
#include "pinbad/daemon/commands.h"

namespace pinbad::daemon {

struct Config {
  Settings settings;
  std::vector<std::string> warnings;
};

// Applies the option file, then the environment, then the flags; checks the settings against each other, and fills in
// those that follow from others. Throws Failure, naming where the bad setting came from.
[[nodiscard]] Config load_config(std::span<const std::string> arguments, const Environment& environment,
                                 const Files& files);

// The rows of SHOW VARIABLES.
[[nodiscard]] std::vector<sql::NamedValue> variables_of(Settings settings);

// Copies to `current` the settings that a reload may change. Returns the names of the others that differ.
[[nodiscard]] std::vector<std::string> adopt_reloadable(Settings& current, Settings loaded);

}  // namespace pinbad::daemon
