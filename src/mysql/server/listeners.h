#pragma once

#include <expected>
#include <string>
#include <vector>

#include "pinbad/base/listening_socket.h"
#include "pinbad/mysql/server.h"

namespace pinbad::mysql {

// One for each address that the options name, then the Unix socket's.
[[nodiscard]] std::expected<std::vector<ListeningSocket>, std::string> open_listeners(const ServerOptions& options);

}  // namespace pinbad::mysql
