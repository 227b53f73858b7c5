#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "pinbad/base/text.h"

namespace pinbad {

// As append_as_utf8(), for SQL or JSON that is yet to be parsed: the backslash of each \xNN is doubled, so that it
// survives in a quoted string.
inline void append_as_quoted_utf8(std::string_view text, std::string& out) {
  while (!text.empty()) {
    const std::size_t length = utf8_character_bytes(text);
    out += length == 0 ? "\\" : text.substr(0, length);
    if (length == 0) append_escaped_byte(text[0], out);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

}  // namespace pinbad
