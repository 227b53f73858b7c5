#pragma once

#include <array>
#include <cstdint>
#include <optional>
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

// The collations that are listed to clients. A character set's default comes first.
struct CollationInfo {
  std::string_view name;
  int id;
  int bytes_max = 0;  // Given for the default of a character set.
  std::string_view description;

  [[nodiscard]] std::string_view character_set() const { return name.substr(0, name.find('_')); }
};

inline constexpr auto kCollations = std::to_array<CollationInfo>({
    {"ascii_general_ci", 11, 1, "US ASCII"},
    {"ascii_bin", 65},
    {"binary", 63, 1, "Binary pseudo charset"},
    {"latin1_swedish_ci", 8, 1, "cp1252 West European"},
    {"latin1_bin", 47},
    {"utf8mb3_general_ci", 33, 3, "UTF-8 Unicode"},
    {"utf8mb3_bin", 83},
    {"utf8mb3_unicode_ci", 192},
    {"utf8mb4_general_ci", 45, 4, "UTF-8 Unicode"},
    {"utf8mb4_bin", 46},
    {"utf8mb4_unicode_ci", 224},
    {"utf8mb4_0900_ai_ci", 255},
});

// The nearest of the three to one of MySQL's, by its lower-case name.
[[nodiscard]] std::optional<Collation> find_collation(std::string_view name);

// The default collation of a character set, whose name may be in any case; null for one that pinbad cannot speak.
[[nodiscard]] const CollationInfo* find_character_set(std::string_view name);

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

}  // namespace pinbad::sql
