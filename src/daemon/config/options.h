#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/files.h"
#include "pinbad/daemon/commands.h"

// The syntax of the three sources of settings. Nothing here knows what a setting means.
namespace pinbad::daemon {

struct Option {
  std::string name;                  // In lower case, with underscores.
  std::optional<std::string> value;  // None for a bare name.
  std::string origin;                // For messages: "--port", "PINBAD_PORT" or "/etc/my.cnf:3".
  bool loose = false;                // An unknown name is only worth a warning.
};

// `--name=value`, or `--name value` if `takes_value(name)`. Throws Failure.
[[nodiscard]] std::vector<Option> options_of_arguments(std::span<const std::string> arguments,
                                                       const std::function<bool(std::string_view)>& takes_value);

// PINBAD_NAME, without the variables that Kubernetes and Docker links define for a service whose name starts with
// "pinbad"; and MYSQL_ROOT_PASSWORD[_FILE].
[[nodiscard]] std::vector<Option> options_of_environment(const Environment& environment);

// By MySQL's option-file rules: all of [pinbad], and pinba_* from the groups that a MySQL or MariaDB server reads.
// Throws Failure.
[[nodiscard]] std::vector<Option> options_of_file(const std::filesystem::path& file, const Files& files,
                                                  std::vector<std::string>& warnings);

}  // namespace pinbad::daemon
