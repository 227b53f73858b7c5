#pragma once

#include <string>
#include <string_view>

namespace pinbad::ingest {

// The name of a page whose application gave it none: the path of `uri`, which may be absolute, with {id} for each
// segment that is a number or a UUID. Visitors choose the URI, so all that were not found share one name, as do all
// requests without one. The result may be kept in `storage`.
[[nodiscard]] std::string_view route_of(std::string_view uri, bool not_found, std::string& storage);

}  // namespace pinbad::ingest
