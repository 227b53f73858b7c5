#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "pinbad/base/id_index.h"
#include "pinbad/base/slab.h"

namespace pinbad::report {

using WordId = std::uint32_t;

inline constexpr WordId kMissingWord = 0;  // Stands for a tag that is absent.
inline constexpr WordId kOtherWord = 1;    // kOtherKey.

// The texts that reports key on, as small integers. A word is freed with its last reference. Not thread-safe.
class Dictionary {
 public:
  Dictionary();

  // The caller gets one reference.
  [[nodiscard]] WordId intern(std::string_view text);

  void retain(WordId id) { ++words_[id]->references; }
  void release(WordId id) {
    if (--words_[id]->references == 0) erase(id);
  }

  [[nodiscard]] std::string_view text(WordId id) const { return {words_[id]->text.get(), words_[id]->length}; }

  [[nodiscard]] std::size_t size() const { return words_.size() - 2; }
  [[nodiscard]] std::size_t bytes() const { return words_.bytes() + index_.bytes() + text_bytes_; }

 private:
  struct Word {
    std::unique_ptr<char[]> text;
    std::uint32_t length = 0;
    std::uint32_t hash = 0;
    std::uint32_t references = 0;
  };

  void erase(WordId id);

  Slab<Word> words_;
  IdIndex index_;
  std::size_t text_bytes_ = 0;
};

}  // namespace pinbad::report
