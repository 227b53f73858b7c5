#include "sql/values/collation.h"

#include <locale.h>
#include <wctype.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "pinbad/base/text.h"
#include "pinbad/sql/table.h"

namespace pinbad::sql {
namespace {

// Each word is a letter, and then the capitals that are that letter with an accent.
constexpr std::string_view kAccented =
    "AÀÁÂÃÄÅĀĂĄǍǞǠǺȀȂȦḀẠẢẤẦẨẪẬẮẰẲẴẶ BḂḄḆ CÇĆĈĊČḈ DĎḊḌḎḐḒ "
    "EÈÉÊËĒĔĖĘĚȄȆȨḔḖḘḚḜẸẺẼẾỀỂỄỆ FḞ GĜĞĠĢǦǴḠ HĤȞḢḤḦḨḪẖ IÌÍÎÏĨĪĬĮİǏȈȊḬḮỈỊ "
    "JĴǰ KĶǨḰḲḴ LĹĻĽḶḸḺḼ MḾṀṂ NÑŃŅŇǸṄṆṈṊ "
    "OÒÓÔÕÖŌŎŐƠǑǪǬȌȎȪȬȮȰṌṎṐṒỌỎỐỒỔỖỘỚỜỞỠỢ PṔṖ RŔŖŘȐȒṘṚṜṞ SŚŜŞŠȘṠṢṤṦṨß "
    "TŢŤȚṪṬṮṰẗ UÙÚÛÜŨŪŬŮŰŲƯǓǕǗǙǛȔȖṲṴṶṸṺỤỦỨỪỬỮỰ VṼṾ WŴẀẂẄẆẈẘ XẊẌ "
    "YÝŸŶȲẎẙỲỴỶỸ ZŹŻŽẐẒẔ ÆǢǼ ØǾ ƷǮ ΑΆ ΕΈ ΗΉ ΙΊΐΪ ΟΌ ΥΎΫΰ ΩΏ ІЇ АӐӒ ГЃ ЕЀЁӖ "
    "ЖӁӜ ЗӞ ИЍӢӤ КЌ ОӦ УЎӮӰӲ ЧӴ ЫӸ ЭӬ ѴѶ ӘӚ ӨӪ";
constexpr char32_t kAccentedEnd = 0x1F00;

constexpr std::uint64_t kCaseBits = 0x2020'2020'2020'2020;
constexpr std::uint64_t kNonAsciiBits = 0x8080'8080'8080'8080;

// Null if the C library lacks it, which leaves only ASCII letters with a case.
locale_t unicode_locale() {
  static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return locale;
}

const std::array<char16_t, kAccentedEnd>& plain_letters() {
  static const auto letters = [] {
    std::array<char16_t, kAccentedEnd> table{};
    for (std::string_view word : split(kAccented, ' ')) {
      const auto plain = static_cast<char16_t>(take_character(word));
      while (!word.empty()) table.at(take_character(word)) = plain;
    }
    return table;
  }();
  return letters;
}

inline std::uint64_t load_word(const char* bytes, std::size_t size) {
  const auto load = [bytes]<typename Word>(Word word, std::size_t at) -> std::uint64_t {
    std::memcpy(&word, bytes + at, sizeof word);
    return word;
  };
  if (size >= 8) return load(std::uint64_t{}, 0);
  if (size >= 4) return load(std::uint32_t{}, 0) | load(std::uint32_t{}, size - 4) << 32U;
  return load(std::uint8_t{}, 0) | load(std::uint8_t{}, size / 2) << 8U | load(std::uint8_t{}, size - 1) << 16U;
}

// Requires that the first `same` bytes are equal.
[[gnu::noinline]] int compare_from(std::size_t same, std::string_view a, std::string_view b, Collation collation) {
  if (collation == Collation::binary) return a.substr(same).compare(b.substr(same));
  while (same < a.size() && continues_character(a[same])) --same;
  a.remove_prefix(same);
  b.remove_prefix(same);
  const auto next = [collation](std::string_view& text) {
    return text.empty() ? U' ' : weight_of(take_character(text), collation);
  };
  while (!a.empty() || !b.empty()) {
    const char32_t left = next(a);
    const char32_t right = next(b);
    if (left != right) return left < right ? -1 : 1;
  }
  return 0;
}

// Hashes the bytes with the bits of `ignored` set in each, and collects every bit that they have in `seen`.
[[gnu::always_inline]] inline std::uint64_t hash_bytes(std::string_view text, std::uint64_t ignored,
                                                       std::uint64_t& seen) {
  std::uint64_t hash = text.size();
  for (std::size_t at = 0; at < text.size(); at += 8) {
    const std::uint64_t word = load_word(&text[at], text.size() - at);
    seen |= word;
    const __uint128_t product =
        static_cast<__uint128_t>(hash * 0x9E3779B97F4A7C15U ^ (word | ignored)) * 0xD6E8FEB86659FD93U;
    hash = static_cast<std::uint64_t>(product ^ product >> 64U);
  }
  return hash;
}

[[gnu::noinline]] std::uint64_t hash_folded(std::string_view text) {
  std::string storage;
  std::uint64_t seen = 0;
  return hash_bytes(fold(text, Collation::general, storage), kCaseBits, seen);
}

}  // namespace

std::optional<std::string_view> find_character_set(std::string_view name) {
  if (equals_ignoring_case(name, "utf8")) return "utf8mb3";
  for (const std::string_view known : {"utf8mb4", "utf8mb3", "latin1", "ascii", "binary"}) {
    if (equals_ignoring_case(name, known)) return known;
  }
  return std::nullopt;
}

std::optional<Collation> find_collation(std::string_view name) {
  if (name == "binary") return Collation::binary;
  if (!find_character_set(name.substr(0, name.find('_')))) return std::nullopt;
  if (name.ends_with("_bin") || name.ends_with("_cs")) return Collation::bin;
  return name.ends_with("_ci") ? std::optional(Collation::general) : std::nullopt;
}

int compare_text(std::string_view a, std::string_view b, Collation collation) {
  const std::size_t shorter = std::min(a.size(), b.size());
  std::size_t same = 0;
  while (same + 8 <= shorter && load_word(&a[same], 8) == load_word(&b[same], 8)) same += 8;
  if (a.size() == b.size() && (same == shorter || (same + 8 > shorter && load_word(&a[same], shorter - same) ==
                                                                             load_word(&b[same], shorter - same))))
    return 0;
  while (same < shorter && a[same] == b[same]) ++same;
  return compare_from(same, a, b, collation);
}

bool texts_equal(std::string_view a, std::string_view b) { return compare_text(a, b, Collation::general) == 0; }

std::uint64_t hash_text(std::string_view text, Collation collation) {
  while (collation != Collation::binary && text.ends_with(' ')) text.remove_suffix(1);
  std::uint64_t seen = 0;
  const std::uint64_t hash = hash_bytes(text, collation == Collation::general ? kCaseBits : 0, seen);
  if (collation != Collation::general || (seen & kNonAsciiBits) == 0) return hash;
  return hash_folded(text);
}

char32_t upper_case(char32_t character) {
  if (character < 0x80) return character >= 'a' && character <= 'z' ? character - 0x20 : character;
  return unicode_locale() == nullptr ? character : towupper_l(character, unicode_locale());
}

char32_t lower_case(char32_t character) {
  if (character < 0x80) return character >= 'A' && character <= 'Z' ? character + 0x20 : character;
  return unicode_locale() == nullptr ? character : towlower_l(character, unicode_locale());
}

char32_t general_weight(char32_t character) {
  const char32_t upper = upper_case(character);
  return upper < 0x80 || upper >= kAccentedEnd || plain_letters()[upper] == 0 ? upper : plain_letters()[upper];
}

std::string_view fold(std::string_view text, Collation collation, std::string& storage) {
  if (collation != Collation::general) return text;
  storage.clear();
  while (!text.empty()) append_character(weight_of(take_character(text), collation), storage);
  return storage;
}

}  // namespace pinbad::sql
