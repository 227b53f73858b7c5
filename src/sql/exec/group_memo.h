#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>

#include "sql/exec/key_table.h"

namespace pinbad::sql {

// Stands before a KeyTable, and remembers the places of recent keys by their bits, which spares hashing and comparing
// text by its collation. Requires keys whose text is identified by its address, and a table that is not cleared.
class GroupMemo {
 public:
  GroupMemo(Context& context, KeyTable& table, std::size_t width)
      : table_(table), stride_(2 * width + 1), entries_(stride_ << kEntryBits, &context) {}

  [[gnu::always_inline]] KeyTable::Place insert(std::span<const Value> key) {
    std::uint64_t hash = 0;
    for (const Value& value : key) hash = (hash + bits_of(value)[0]) * 0x9E3779B97F4A7C15U;
    std::uint64_t* const entry = &entries_[(hash >> (64 - kEntryBits)) * stride_];

    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < key.size(); ++i) {
      const Bits bits = bits_of(key[i]);
      difference |=
          (std::exchange(entry[2 * i + 1], bits[0]) ^ bits[0]) | (std::exchange(entry[2 * i + 2], bits[1]) ^ bits[1]);
    }
    if (difference == 0 && entry[0] != 0) return {entry[0] - 1, false};
    const KeyTable::Place place = table_.insert(key);
    entry[0] = place.index + 1;
    return place;
  }

 private:
  using Bits = std::array<std::uint64_t, 2>;
  static constexpr unsigned kEntryBits = 11;

  static Bits bits_of(const Value& value) { return std::bit_cast<Bits>(value); }

  KeyTable& table_;
  const std::size_t stride_;
  std::pmr::vector<std::uint64_t> entries_;  // Each is a key's index plus one, or 0, and then the key's bits.
};

}  // namespace pinbad::sql
