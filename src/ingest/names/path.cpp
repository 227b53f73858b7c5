#include "ingest/names/path.h"

#include <array>
#include <bit>

#include <absl/strings/ascii.h>

#include "ingest/scan.h"
#include "pinbad/base/text.h"
#include "pinbad/pool/record.h"

namespace pinbad::ingest {
namespace {

using absl::ascii_isalnum;
using absl::ascii_isdigit;
using absl::ascii_islower;
using absl::ascii_isupper;
using absl::ascii_isxdigit;

// Control characters, and those that turn the direction of text, would make a name look like another.
bool is_readable(char32_t character) {
  return character > 0xA0 && (character < 0x202A || character > 0x202E) && (character < 0x2066 || character > 0x2069);
}

// Takes the %XX of one character off `text`, which starts with one, and appends that character or its one spelling.
[[gnu::noinline]] void decode_character(std::string_view& text, std::string& out) {
  constexpr std::size_t kEscapeBytes = 3;
  std::array<char, 4> bytes{};
  std::size_t count = 0;
  for (std::string_view rest = text; count < bytes.size() && take_prefix(rest, "%"); ++count) {
    const std::optional<char> byte = take_hex_byte(rest);
    if (!byte) break;
    bytes[count] = *byte;
  }
  if (count == 0) {
    out += '%';
    return text.remove_prefix(1);
  }
  const std::string_view character(bytes.data(), utf8_character_bytes({bytes.data(), count}));
  std::string_view unread = character;
  const bool decodes = character.size() > 1
                           ? is_readable(take_character(unread))
                           : absl::ascii_isgraph(bytes[0]) && !std::string_view("/?#%;").contains(bytes[0]);
  out += decodes ? std::string(character) : to_upper(text.substr(0, kEscapeBytes));
  text.remove_prefix(kEscapeBytes * (decodes ? character.size() : 1));
}

// What tells words from random text.
struct Letters {
  std::size_t lower = 0;
  std::size_t upper = 0;
  std::size_t vowels = 0;
  std::size_t rare = 0;   // j, q, x and z.
  std::size_t humps = 0;  // Capitals that follow a small letter.
  std::size_t digit_groups = 0;
  std::uint32_t alphabet = 0;  // A bit for each letter that occurs.

  explicit Letters(std::string_view text) {
    char before = ' ';
    for (const char c : text) {
      lower += ascii_islower(c) ? 1 : 0;
      upper += ascii_isupper(c) ? 1 : 0;
      humps += ascii_isupper(c) && ascii_islower(before) ? 1 : 0;
      digit_groups += ascii_isdigit(c) && !ascii_isdigit(before) ? 1 : 0;
      if (absl::ascii_isalpha(c)) {
        const unsigned letter = 1U << static_cast<unsigned>(absl::ascii_tolower(c) - 'a');
        constexpr unsigned kVowels = 0b1'0001'0000'0100'0001'0001'0001;  // y, u, o, i, e and a.
        constexpr unsigned kRare = 0b10'1000'0001'0000'0010'0000'0000;
        rare += (letter & kRare) != 0 ? 1 : 0;
        alphabet |= letter;
        vowels += (letter & kVowels) != 0 ? 1 : 0;
      }
      before = c;
    }
  }

  // Words in camelCase have a capital in every five letters or so, and random text in every two.
  [[nodiscard]] bool has_random_case() const { return humps >= 3 && upper * 10 >= (upper + lower) * 3; }

  // Two in five letters of a language are vowels, and under one in four of the alphabet.
  [[nodiscard]] bool is_unspeakable() const { return std::popcount(alphabet) >= 10 && vowels * 4 < upper + lower; }
};

// `run` is letters and digits.
bool is_token(std::string_view run) {
  if (std::ranges::all_of(run, ascii_isxdigit) && (run.size() >= 16 || std::ranges::any_of(run, ascii_isdigit)))
    return true;
  if (run.size() < 10) return false;
  const Letters letters(run);
  if (letters.digit_groups >= 3) return true;
  if (run.size() >= 16 && letters.has_random_case()) return true;
  if (run.size() >= 20 && letters.is_unspeakable()) return true;
  if (run.size() >= 24 && letters.humps >= 2 && letters.rare >= 3) return true;
  return run.size() >= 32 && letters.digit_groups > 0;
}

bool has_token(std::string_view text) {
  constexpr std::size_t kRunMin = 8;
  constexpr std::size_t kMixedMin = 20;
  if (text.size() < kRunMin) return false;
  for (const char* run = text.begin(); run != text.end();) {
    const char* const end = std::find_if_not(run, text.end(), ascii_isalnum);
    if (static_cast<std::size_t>(end - run) >= kRunMin && is_token({run, end})) return true;
    run = std::find_if(end, text.end(), ascii_isalnum);
  }
  // Base64 has - and _ among its digits.
  return text.size() >= kMixedMin && std::ranges::any_of(text, ascii_isupper) && Letters(text).has_random_case();
}

// Not /@ann, logo@2x.png or react@18.2.0.
bool has_mail_address(std::string_view stem) {
  const std::size_t at = stem.find('@', 1);
  if (at == std::string_view::npos) return false;
  const std::string_view domain = stem.substr(at + 1);
  return domain.size() > 2 && std::ranges::any_of(domain, absl::ascii_isalpha) &&
         (!ascii_isdigit(domain.front()) || domain.contains('.'));
}

// Also a telephone's, and an IP address.
bool is_number(std::string_view stem) {
  take_prefix(stem, "+");
  if (stem.empty() || !(ascii_isdigit(stem.front()) || stem.contains(':'))) return false;
  const auto has_only = [stem](std::string_view set) { return stem.find_first_not_of(set) == std::string_view::npos; };
  return is_digits(stem) || (std::ranges::count(stem, '.') == 3 && has_only("0123456789.")) ||
         (std::ranges::count(stem, ':') >= 2 && has_only("0123456789abcdefABCDEF:"));
}

// The length of the whole segments at the start of `path` that have only short words in small letters, with their
// slashes. Most segments are such, and need no closer look.
std::size_t plain_length(std::string_view path) {
  constexpr std::size_t kTokenOfLettersMin = 16;
  static constexpr auto kIsPlain = [] {
    std::array<bool, 256> is_plain{};
    for (const char c : std::string_view("abcdefghijklmnopqrstuvwxyz-._/"))
      is_plain[static_cast<unsigned char>(c)] = true;
    return is_plain;
  }();
  std::size_t letters = 0;  // In a row.
  for (std::size_t i = 0; i < path.size(); ++i) {
    letters = (letters + 1) * static_cast<std::size_t>(path[i] >= 'a');  // A branch would be guessed wrong.
    if (!kIsPlain[static_cast<unsigned char>(path[i])] || letters == kTokenOfLettersMin) return path.rfind('/', i) + 1;
  }
  return path.size();
}

void append_segment(std::string_view segment, std::string& out) {
  if (is_digits(segment)) {
    out += kPlaceholder;
    return;
  }
  const std::size_t start = out.size();
  for (segment = segment.substr(0, segment.find(';')); !segment.empty();) {
    const std::string_view undecoded = segment.substr(0, segment.find('%'));
    out += undecoded;
    segment.remove_prefix(undecoded.size());
    if (!segment.empty()) decode_character(segment, out);
  }
  std::string_view stem = std::string_view(out).substr(start);
  stem.remove_suffix(extension_of(stem).size());
  if (has_token(stem) || is_number(stem) || has_mail_address(stem)) out.replace(start, stem.size(), kPlaceholder);
}

}  // namespace

std::string_view without_query(std::string_view uri) {
  for (const char end : {'?', '#'}) uri = uri.substr(0, uri.find(end));
  return uri;
}

std::string_view extension_of(std::string_view segment) {
  static constexpr auto kExtensions = std::to_array<std::string_view>(
      {".asp", ".aspx", ".avif", ".css",  ".csv",  ".gif",  ".gz",   ".htm",   ".html", ".ico", ".jpeg",
       ".jpg", ".js",   ".json", ".jsp",  ".m3u8", ".map",  ".mp3",  ".mp4",   ".pdf",  ".php", ".png",
       ".svg", ".ts",   ".txt",  ".wasm", ".webm", ".webp", ".woff", ".woff2", ".xml",  ".zip"});
  constexpr std::size_t kLongest = std::ranges::max(kExtensions, {}, &std::string_view::size).size();
  if (segment.size() > kLongest) segment.remove_prefix(segment.size() - kLongest);
  const std::string_view last = segment.substr(std::min(segment.rfind('.'), segment.size()));
  return !last.empty() && std::ranges::binary_search(kExtensions, last) ? last : std::string_view();
}

[[gnu::flatten]] void tidy_path(std::string_view uri, std::string& out) {
  uri = without_query(uri);
  if (const std::size_t slash = uri.find('/');
      slash > 0 && slash != std::string_view::npos && uri.substr(slash - 1).starts_with("://")) {
    uri.remove_prefix(std::min(uri.find('/', slash + 2), uri.size()));
  }
  out.clear();
  while (!uri.empty() && out.size() < pool::kTextBytesMax) {
    const std::size_t plain = plain_length(uri);
    out += uri.substr(0, plain);
    uri.remove_prefix(plain);
    if (uri.empty()) break;
    const std::string_view segment = uri.substr(0, uri.find('/'));
    append_segment(segment, out);
    uri.remove_prefix(segment.size());
    if (take_prefix(uri, "/")) out += '/';
  }
  if (out.empty()) out = "/";
  if (out.size() > 2 * pool::kTextBytesMax) out.resize(2 * pool::kTextBytesMax);  // The pool cuts between characters.
}

}  // namespace pinbad::ingest
