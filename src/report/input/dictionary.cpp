#include "report/input/dictionary.h"

#include <tuple>

#include "pinbad/base/hash.h"
#include "pinbad/report/spec.h"

namespace pinbad::report {
namespace {

// What malloc takes for so many bytes.
std::size_t allocated_bytes(std::size_t length) { return std::max<std::size_t>(32, (length + 8 + 15) / 16 * 16); }

}  // namespace

Dictionary::Dictionary() {
  // Their first references are never released.
  words_[words_.allocate()]->references = 1;
  std::ignore = intern(kOtherKey);
}

WordId Dictionary::intern(std::string_view text) {
  const auto hash = static_cast<std::uint32_t>(TextHash{}(text));
  WordId id = index_.find(hash, [&](WordId candidate) { return this->text(candidate) == text; });
  if (id == kNoId) {
    id = words_.allocate();
    *words_[id] = {std::make_unique_for_overwrite<char[]>(text.size()), static_cast<std::uint32_t>(text.size()), hash};
    text.copy(words_[id]->text.get(), text.size());
    index_.insert(hash, id);
    text_bytes_ += allocated_bytes(text.size());
  }
  retain(id);
  return id;
}

void Dictionary::erase(WordId id) {
  Word& word = *words_[id];
  index_.erase(word.hash, id);
  text_bytes_ -= allocated_bytes(word.length);
  word.text.reset();
  words_.release(id);
}

}  // namespace pinbad::report
