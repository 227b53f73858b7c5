#pragma once

#include <cstddef>
#include <deque>
#include <expected>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "mysql/protocol/charset.h"
#include "pinbad/sql/error.h"
#include "pinbad/sql/value.h"

namespace pinbad::mysql {

// What a prepared statement remembers of its parameters between commands.
struct ParameterState {
  std::size_t count = 0;
  std::string types;                             // Two bytes each, as last sent: a later execution may leave them out.
  std::map<std::size_t, std::string> long_data;  // By parameter.
};

// The values point into `storage`, the payload and the long data.
struct Parameters {
  std::vector<sql::Value> values;
  std::deque<std::string> storage;
};

// `block` is COM_STMT_EXECUTE from the NULL bitmap on.
[[nodiscard]] std::expected<void, sql::Error> parse_parameters(std::string_view block, Charset charset,
                                                               ParameterState& state, Parameters& out);

}  // namespace pinbad::mysql
