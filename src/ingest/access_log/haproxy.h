#pragma once

#include <string>
#include <string_view>

#include "ingest/access_log/request_builder.h"

namespace pinbad::ingest {

// Reads the lines of HAProxy's `option httplog`:
//
//   CLIENT [DATE] FRONTEND BACKEND/SERVER TR/Tw/Tc/Tr/Ta STATUS BYTES - - STATE CONNECTIONS QUEUES {CAPTURES} "REQUEST"
//
// Not thread-safe.
class HaproxyReader {
 public:
  // A line of another form is an unknown_format. The texts last until the next call, and while `line` does.
  [[nodiscard]] std::expected<LogFields, Fault> read(std::string_view line, RequestBuilder& request);

 private:
  std::string uri_;
  std::string route_;
  std::string timing_;
};

}  // namespace pinbad::ingest
