#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "history.pb.h"

// A history file is a line with the format's version, and then frames: a header, and any number of records. A frame is
// the length of its message and the CRC-32 of that length and the message, in 4 little-endian bytes each, and then the
// message.
namespace pinbad::history {

// The first line and the header's frame.
[[nodiscard]] std::string file_start(std::string_view header);
void append_frame(std::string_view message, std::string& out);

struct FileContent {
  std::string header;
  std::vector<disk::Record> records;  // Those before the problem, if there is one.
  std::string problem;                // Such as "is damaged: ...".
};

[[nodiscard]] FileContent parse_file(std::string_view bytes);

}  // namespace pinbad::history
