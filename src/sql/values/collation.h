#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pinbad/base/text.h"

// How text compares. All text here is valid UTF-8.
namespace pinbad::sql {

// Where two meet, the later one wins.
enum class Collation : std::uint8_t {
  general,  // utf8mb4_general_ci: ignores case, accents and trailing spaces.
  bin,      // utf8mb4_bin: ignores trailing spaces only.
  binary,
};

// The nearest of the three to one of MySQL's, by its lower-case name.
[[nodiscard]] std::optional<Collation> find_collation(std::string_view name);

// "utf8mb3" for "utf8", and so on; nothing for one that pinbad cannot speak.
[[nodiscard]] std::optional<std::string_view> find_character_set(std::string_view name);

// Negative, zero or positive.
[[nodiscard]] int compare_text(std::string_view a, std::string_view b, Collation collation);
// The same for texts that compare equal. Seeded anew in each process, so senders cannot choose names that collide.
[[nodiscard]] std::uint64_t hash_text(std::string_view text, Collation collation);

[[nodiscard]] char32_t upper_case(char32_t character);
[[nodiscard]] char32_t lower_case(char32_t character);

// The character that stands for all those that the collation holds equal to this one.
[[nodiscard]] char32_t general_weight(char32_t character);
[[nodiscard]] inline char32_t weight_of(char32_t character, Collation collation) {
  if (collation != Collation::general || character < 'a') return character;
  return character <= 'z' ? character - ('a' - 'A') : general_weight(character);
}

// `text` with each character replaced by its weight. The result is `text` or `storage`.
[[nodiscard]] std::string_view fold(std::string_view text, Collation collation, std::string& storage);

}  // namespace pinbad::sql
