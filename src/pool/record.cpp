#include "pinbad/pool/record.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>

#include "pinbad/base/text.h"

namespace pinbad::pool {

void format_tags(Heap heap, std::span<const Tag> tags, std::size_t width, std::string& out) {
  out.clear();
  for (const Tag& tag : tags) {
    if (out.size() > kTextBytesMax) break;
    if (!out.empty()) out += ',';
    out += cut_utf8(heap.text(tag.name), width);
    out += '=';
    out += cut_utf8(heap.text(tag.value), width);
  }
  out.resize(cut_utf8(out, kTextBytesMax).size());
}

void format_tag_set(Heap heap, std::span<const Tag> tags, std::string& out) {
  absl::InlinedVector<Tag, 8> sorted(tags.begin(), tags.end());
  const auto name = [&](const Tag& tag) { return heap.text(tag.name); };
  if (!std::ranges::is_sorted(sorted, {}, name)) std::ranges::stable_sort(sorted, {}, name);
  const auto repeats = std::ranges::unique(sorted, {}, &Tag::name);
  format_tags(heap, std::span(sorted.begin(), repeats.begin()), kTextBytesMax, out);
}

}  // namespace pinbad::pool
