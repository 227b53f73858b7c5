#pragma once

#include <string>
#include <string_view>

namespace pinbad::http {

// One gzip member, at the quickest level. Members joined end to end are a valid stream too. Requires under 4 GiB.
[[nodiscard]] std::string gzip(std::string_view bytes);

}  // namespace pinbad::http
