#include "sql/context/text_numbers.h"

#include <algorithm>
#include <tuple>

#include <boost/endian/conversion.hpp>

#include "pinbad/base/hash.h"
#include "pinbad/base/memory.h"
#include "pinbad/base/text_word.h"

namespace pinbad::sql {
namespace {

constexpr std::size_t kTextsMax = 16'384;
constexpr std::size_t kLongBytesMax = 512 * kKiB;
constexpr std::size_t kSlotsPerText = 8;

}  // namespace

// The words are spread evenly over the text, so they overlap unless it fills them.
inline TextNumbers::Words TextNumbers::words_of(std::string_view text) {
  if (text.size() >= 8) {
    const std::size_t last = text.size() - 8;
    const std::size_t third = (last + 2) / 3;
    return {load_word(text.data()), load_word(&text[third]), load_word(&text[last - third]), load_word(&text[last])};
  }
  if (text.size() < 4) return {text.empty() ? 0 : word_at(text, 0)};
  const auto* const bytes = reinterpret_cast<const unsigned char*>(text.data());
  return {boost::endian::load_little_u32(bytes), boost::endian::load_little_u32(bytes + text.size() - 4)};
}

// In two halves, which a processor works out at once.
inline std::size_t TextNumbers::hash_of(const Words& words) {
  return absl::HashOf(words[0], words[1]) + absl::HashOf(words[3], words[2]);
}

inline bool TextNumbers::Entry::has(const Words& others, std::size_t other_size) const {
  return ((size ^ other_size) | (words[0] ^ others[0]) | (words[1] ^ others[1]) | (words[2] ^ others[2]) |
          (words[3] ^ others[3])) == 0;
}

// Nearly every text is short, and in the first slot that it can have.
[[gnu::flatten]] std::uint32_t TextNumbers::of(std::string_view text) {
  if (is_long(text.size()) || slots_.empty()) return search(text);
  const Words words = words_of(text);
  const std::uint32_t slot = slots_[hash_of(words) & (slots_.size() - 1)];
  return slot != 0 && entries_[slot - 1].has(words, text.size()) ? slot - 1 : search(text);
}

// Each loop fetches what the next one reads: first the slots, and then their entries.
[[gnu::flatten]] TextNumbers::Run TextNumbers::of(std::span<const Value* const> rows, std::size_t slot) {
  if (entries_.empty()) std::ignore = add("");  // So there are slots, and an empty one can stand for entry 0.
  Run numbers;                                  // NOLINT(*-member-init): filled as far as it is read.
  std::array<Words, kRunMax> words;             // NOLINT(*-member-init)
  for (std::size_t i = 0; i < rows.size(); ++i) {
    words[i] = words_of(rows[i][slot].has_bytes() ? rows[i][slot].text() : "");
    numbers[i] = hash_of(words[i]) & (slots_.size() - 1);
    __builtin_prefetch(&slots_[numbers[i]]);
  }
  for (std::uint32_t& number : std::span(numbers).first(rows.size())) {
    number = std::max<std::uint32_t>(slots_[number], 1) - 1;
    __builtin_prefetch(&entries_[number].words);
    __builtin_prefetch(&entries_[number].size);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Value& value = rows[i][slot];
    if (!value.has_bytes()) {
      numbers[i] = kNoId;
    } else if (is_long(value.text().size()) || !entries_[numbers[i]].has(words[i], value.text().size())) {
      numbers[i] = search(value.text());
    }
  }
  return numbers;
}

[[gnu::noinline]] std::uint32_t TextNumbers::search(std::string_view text) {
  if (slots_.empty()) return add(text);
  const Words words = words_of(text);
  for (std::size_t at = is_long(text.size()) ? TextHash{}(text) : hash_of(words);; ++at) {
    const std::uint32_t slot = slots_[at & (slots_.size() - 1)];
    if (slot == 0) return add(text);
    const Entry& entry = entries_[slot - 1];
    if (entry.has(words, text.size()) && (!is_long(text.size()) || long_text(entry) == text)) return slot - 1;
  }
}

std::string_view TextNumbers::long_text(const Entry& entry) const { return {&long_texts_[entry.start], entry.size}; }

std::uint32_t TextNumbers::add(std::string_view text) {
  const std::string_view kept = is_long(text.size()) ? text : "";
  if (entries_.size() == kTextsMax || long_texts_.size() + kept.size() > kLongBytesMax) return kNoId;
  if (entries_.size() * kSlotsPerText == slots_.size()) {
    slots_.assign(std::max(2 * slots_.size(), 64 * kSlotsPerText), 0);
    for (std::size_t number = 0; number < entries_.size(); ++number) place(number);
  }
  const auto start = static_cast<std::uint32_t>(long_texts_.size());
  long_texts_ += kept;
  entries_.push_back({words_of(text), static_cast<std::uint32_t>(text.size()), start});
  place(entries_.size() - 1);
  return static_cast<std::uint32_t>(entries_.size() - 1);
}

void TextNumbers::place(std::size_t number) {
  const Entry& entry = entries_[number];
  std::size_t at = is_long(entry.size) ? TextHash{}(long_text(entry)) : hash_of(entry.words);
  while (slots_[at & (slots_.size() - 1)] != 0) ++at;
  slots_[at & (slots_.size() - 1)] = static_cast<std::uint16_t>(number + 1);
}

}  // namespace pinbad::sql
