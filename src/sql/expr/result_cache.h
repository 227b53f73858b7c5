#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pinbad/base/hash.h"
#include "pinbad/sql/value.h"
#include "sql/context/context.h"

namespace pinbad::sql {

// Remembers a result for each text that the statement has a number for.
template <typename Result>
class TextCache {
 public:
  explicit TextCache(Context& context) : texts_(context.text_numbers()), results_(&context) {}

  // Null unless it has the result for the text with this number.
  [[nodiscard]] const Result* find(std::uint32_t number) const {
    return number < results_.size() && results_[number] ? &*results_[number] : nullptr;
  }

  // Calls `compute` unless it has the text's result. `number` is the text's, or kNoId if the caller does not know it.
  [[gnu::always_inline]] Result get(std::string_view text, std::uint32_t number, auto compute) {
    if (number == kNoId) number = texts_.of(text);
    if (const Result* known = find(number)) return *known;
    const Result result = compute();
    if (number == kNoId) return result;
    if (number >= results_.size()) results_.resize(number + 1);
    return results_[number].emplace(result);
  }

 private:
  TextNumbers& texts_;
  std::pmr::vector<std::optional<Result>> results_;  // By number.
};

// Remembers a result for each of some recent keys, of up to kWidthMax values. It compares a text by its number, and any
// other value by its bits. Unlike a hash table its size is bounded: a key takes over the one place that it hashes to.
// A key that is just one text needs no place, since a TextCache has it.
template <typename Result>
class ResultCache {
 public:
  static constexpr std::size_t kWidthMax = 4;

  // It has 2^`place_bits` places, and once they have proved too few, 2^`more_bits` times as many. Requires at least one
  // place bit.
  ResultCache(Context& context, std::size_t key_width, unsigned place_bits, unsigned more_bits = 0)
      : texts_(context.text_numbers()),
        by_text_(context),
        key_width_(key_width),
        more_bits_(more_bits),
        misses_until_growth_(more_bits > 0 ? std::int64_t{4} << place_bits : INT64_MAX),
        keys_(&context),
        results_(&context) {
    grow(place_bits);
  }

  // `number` is that of a text at key[0], or kNoId if the caller does not know it.
  [[gnu::always_inline]] Result get(std::span<const Value> key, std::uint32_t number, auto compute) {
    if (key.size() == 1 && key[0].has_bytes()) return by_text_.get(key[0].text(), number, compute);
    return get_by_place(key, number, compute);
  }

  [[nodiscard]] const TextCache<Result>& by_text() const { return by_text_; }

 private:
  using Bits = std::array<std::uint64_t, 2>;

  Result get_by_place(std::span<const Value> key, std::uint32_t number, auto compute) {
    if (misses_until_growth_ == 0) [[unlikely]] {
      misses_until_growth_ = INT64_MAX;
      grow(more_bits_);
    }
    std::array<Bits, kWidthMax> bits;  // NOLINT(*-member-init): filled as far as it is read.
    // The first text's number is not hashed. So keys that differ only in it, as those of one step of a timeline do,
    // take places side by side.
    std::uint64_t hash = 0;
    std::optional<std::uint64_t> first_text;
    for (std::size_t i = 0; i < key.size(); ++i) {
      bits[i] = std::bit_cast<Bits>(key[i]);
      if (key[i].has_bytes()) {
        bits[i][0] = i == 0 && number != kNoId ? number : texts_.of(key[i].text());
        if (bits[i][0] == kNoId) return compute();
      }
      if (key[i].has_bytes() && !first_text) {
        first_text = bits[i][0];
      } else {
        hash = (hash + bits[i][0]) * kHashMultiplier;
      }
    }
    const std::size_t place = ((hash >> shift_) + first_text.value_or(0)) & (results_.size() - 1);
    Bits* const kept = &keys_[place * key.size()];
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < key.size(); ++i) {
      for (const std::size_t word : {0, 1}) difference |= std::exchange(kept[i][word], bits[i][word]) ^ bits[i][word];
    }
    if (difference == 0) return results_[place];
    --misses_until_growth_;
    return results_[place] = compute();
  }

  // Forgets all places.
  void grow(unsigned bits) {
    shift_ -= bits;
    results_.resize(std::size_t{1} << (64 - shift_));
    keys_.assign(key_width_ * results_.size(), Bits{UINT64_MAX, UINT64_MAX});  // No value has those bits.
  }

  TextNumbers& texts_;
  TextCache<Result> by_text_;
  std::size_t key_width_;
  unsigned more_bits_;
  std::int64_t misses_until_growth_;
  unsigned shift_ = 64;
  std::pmr::vector<Bits> keys_;
  std::pmr::vector<Result> results_;
};

}  // namespace pinbad::sql
