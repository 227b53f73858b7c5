// Feeds a connection what a client might send. The first byte of the input chooses where it starts and how the rest is
// read: as raw bytes, or as payloads that each follow a byte of length and are given proper frames.

#include <cstdint>
#include <cstdlib>

#include "mysql/fixture.h"

namespace pinbad::mysql::test {
namespace {

// Each reading is later than the last, so a statement runs out of time after the same work on every run.
class HurriedClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return Instant(std::chrono::seconds(++readings_)); }
  [[nodiscard]] WallTime wall() const override { return WallTime(std::chrono::seconds(1'767'225'600)); }

 private:
  mutable std::int64_t readings_ = 0;
};

void converse(Site& site, ByteReader input) {
  const std::uint64_t mode = input.integer(1);
  const bool raw = (mode & 1U) != 0;
  const bool logged_in = (mode & 2U) != 0;

  Visitor visitor(site);
  std::uint8_t sequence = 1;
  if (logged_in) {
    visitor.log_in({.collation = static_cast<std::uint8_t>((mode & 4U) != 0 ? 8 : 45)});
    visitor.command(Command::prepare, "SELECT ?, CONCAT(?, name), ? + 1 FROM pages LIMIT ?");
  }
  Connection& connection = visitor.connection;
  while (!input.at_end() && connection.open()) {
    if (raw) {
      connection.receive(input.bytes(std::min<std::size_t>(connection.bytes_wanted(), 1 + (mode >> 3U))));
      continue;
    }
    if (connection.between_commands()) sequence = 0;
    const Replies replies = visitor.send(sequence, input.bytes(input.integer(1)));
    sequence = static_cast<std::uint8_t>(sequence + 1 + replies.size());
  }
}

}  // namespace
}  // namespace pinbad::mysql::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pinbad::auth;
  using namespace pinbad::mysql;
  namespace test = pinbad::mysql::test;
  // Building a site costs more than most inputs do, so all share one. It stays as it was, since root is read-only
  // here and failed logins are forgotten.
  static const test::HurriedClock clock;
  static test::Site site({.max_allowed_packet = 1000, .max_prepared_stmt_count = 4, .connection_memory = 1 << 16},
                         TlsMode::offered,
                         {.query_memory = 1 << 22, .engine = {.query_time_max = std::chrono::seconds(20)}}, &clock);
  static const Security security = *load_security({.accounts = {{.name = "root"}, {.name = "a", .password = "b"}}}, {});
  site.realm.set_security(security);
  site.clock.advance(LoginThrottle::kMemory);

  test::converse(site, ByteReader({reinterpret_cast<const char*>(data), size}));
  if (site.shared.memory().used() != 0) std::abort();
  return 0;
}
