#pragma once

#include <array>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/id_index.h"
#include "pinbad/sql/value.h"

namespace pinbad::sql {

// Numbers texts from 0 by their exact bytes, so that what a statement has worked out for one can be found in an array.
// A name has many rows, and finding its number costs less than any test or hash by a collation.
//
// It takes about half the time of abseil's table of string views: it is kept nearly empty, and it hashes and compares a
// short text with no branch on its size, which a processor would guess wrongly for every other name.
class TextNumbers {
 public:
  // Rows are numbered in runs of at most this many.
  static constexpr std::size_t kRunMax = 128;
  using Run = std::array<std::uint32_t, kRunMax>;

  explicit TextNumbers(std::pmr::memory_resource* memory) : slots_(memory), entries_(memory), long_texts_(memory) {}

  // kNoId for a new text once there is no room, which is within 2 MiB. The answer for a text never changes.
  [[nodiscard]] std::uint32_t of(std::string_view text);

  // The same for the value at `slot` of each row, with kNoId for NULL. Among thousands of texts it takes half the
  // time, since the rows wait for memory together.
  [[nodiscard]] Run of(std::span<const Value* const> rows, std::size_t slot);

 private:
  using Words = std::array<std::uint64_t, 4>;  // With its size, they tell a text that is no longer than they are.

  struct Entry {
    Words words;
    std::uint32_t size;
    std::uint32_t start;  // In `long_texts_`, if it is longer.

    [[nodiscard]] bool has(const Words& others, std::size_t other_size) const;
  };

  [[nodiscard]] static Words words_of(std::string_view text);
  [[nodiscard]] static std::size_t hash_of(const Words& words);
  [[nodiscard]] static bool is_long(std::size_t size) { return size > sizeof(Words); }
  [[nodiscard]] std::string_view long_text(const Entry& entry) const;
  [[nodiscard]] std::uint32_t search(std::string_view text);
  [[nodiscard]] std::uint32_t add(std::string_view text);
  void place(std::size_t number);

  std::pmr::vector<std::uint16_t> slots_;  // A number plus one, or 0. Their count is 0 or a power of two.
  std::pmr::vector<Entry> entries_;        // By number.
  std::pmr::string long_texts_;
};

}  // namespace pinbad::sql
