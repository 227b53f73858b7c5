// A log line, through the decoder and the pool into reports. It must be counted or dropped with a reason, once.

#include <cstdint>
#include <cstdlib>

#include "pinbad/base/text.h"
#include "support/stack.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static pinbad::test::Stack stack({.pool = {.memory = 0},
                                    .builder = {.window = std::chrono::seconds(10), .memory = 4 << 20},
                                    .catalog = {.window = std::chrono::seconds(10)}});
  const pinbad::ingest::Counters before = stack.intake.counters();
  stack.send({reinterpret_cast<const char*>(data), size}, pinbad::ingest::Protocol::access_log);
  const pinbad::ingest::Counters after = stack.intake.counters();
  if (after.received() != before.received() + 1) std::abort();
  if (after.accepted == before.accepted) return 0;

  stack.clock.advance(std::chrono::milliseconds(100));
  stack.builder.catch_up();
  if (before.accepted % 64 != 0) return 0;  // Queries are far slower than lines.
  for (const char* table : {"requests", "timers", "senders"}) {
    for (const std::string& row : stack.query(std::string("SELECT * FROM ") + table)) {
      if (!pinbad::is_utf8(row)) std::abort();
    }
  }
  if (!stack.query("SELECT id FROM requests WHERE NOT req_time BETWEEN 0 AND 30 * 86400").empty()) std::abort();
  return 0;
}
