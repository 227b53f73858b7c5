#pragma once

#include <vector>

#include "pinbad/http/server.h"

namespace pinbad::web {

// A route for each file in page/, with index.html as "/".
[[nodiscard]] std::vector<http::Route> page_routes();

}  // namespace pinbad::web
