#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include <google/protobuf/repeated_field.h>

// A struct whose members all have the size of a Word, as a list of those. A member that is added at its end needs no
// new format: it is 0 in what was stored before.
namespace pinbad::history {

template <typename Struct, typename Word>
void put_words(const Struct& value, google::protobuf::RepeatedField<Word>& out) {
  const auto words = std::bit_cast<std::array<Word, sizeof value / sizeof(Word)>>(value);
  out.Add(words.begin(), words.end());
}

template <typename Struct, typename Word>
[[nodiscard]] Struct take_words(const google::protobuf::RepeatedField<Word>& stored) {
  std::array<Word, sizeof(Struct) / sizeof(Word)> words{};
  std::copy_n(stored.begin(), std::min<std::size_t>(stored.size(), words.size()), words.begin());
  return std::bit_cast<Struct>(words);
}

}  // namespace pinbad::history
