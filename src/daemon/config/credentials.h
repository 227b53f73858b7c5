#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "daemon/config/files.h"
#include "daemon/config/settings.h"
#include "pinbad/auth/accounts.h"
#include "pinbad/daemon/commands.h"

// All of these throw Failure.
namespace pinbad::daemon {

// Checks the form of a value of `account`: NAME:ROLE, then optionally :SOURCE:TEXT.
void check_account(std::string_view text);

// The first line of the file, which may not be empty.
[[nodiscard]] std::string read_password(const std::filesystem::path& file, const Files& files);

// Fetches the passwords. Of two accounts with one name, the later counts.
[[nodiscard]] auth::AccountOptions account_options(const Settings& settings, const Environment& environment,
                                                   const Files& files);

}  // namespace pinbad::daemon
