#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ingest/pinba/decoder.h"
#include "pinbad/ingest/intake.h"

namespace pinbad::ingest {

// Who sent what, by address: some senders use a new port for every datagram. When it is full, a new address replaces
// one that has been quiet for long. Allocates only in the constructor and in list(). Not thread-safe.
class SenderTable {
 public:
  static constexpr std::size_t kCapacity = 4096;

  struct Entry {
    Address address;
    WallTime first_seen;
    WallTime last_seen;
    WallTime last_rejected;
    std::uint64_t accepted = 0;
    std::uint64_t rejected = 0;
    std::optional<Fault> last_fault;
    std::uint8_t hostname_bytes = 0;
    std::array<char, 64> hostname{};

    void set_hostname(std::string_view name);
  };

  SenderTable();

  // Valid until the next call.
  [[nodiscard]] Entry& touch(const Address& address, WallTime now);

  [[nodiscard]] std::vector<Sender> list() const;

 private:
  static constexpr std::size_t kWays = 16;  // How many slots an address may choose from.

  std::vector<Entry> entries_;
  std::vector<std::uint16_t> slots_;  // 1 + an index into entries_, or 0.
};

// As the `senders` table and the log give it.
[[nodiscard]] std::string describe(const Fault& fault);

}  // namespace pinbad::ingest
