#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "pinbad/auth/tls.h"
#include "pinbad/base/clock.h"

namespace pinbad::mysql {

// All that the protocol code asks of the way to its client.
class Transport {
 public:
  virtual ~Transport() = default;

  // Gives the number of bytes taken, which is short if the client made it wait for a moment. The next call must start
  // with the bytes that were left. Gives nothing if the client is gone or has stopped reading for too long.
  [[nodiscard]] virtual std::optional<std::size_t> send(std::string_view bytes) = 0;

  // From here on, both directions are encrypted.
  virtual void start_tls(const auth::TlsContext& context) = 0;

  // Blocks for `duration`, or until the server ends the connection.
  virtual void pause(Duration duration) = 0;
};

}  // namespace pinbad::mysql
