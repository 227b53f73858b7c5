#include "report/store/intern_table.h"

#include "pinbad/base/assert.h"
#include "pinbad/report/spec.h"

namespace pinbad::report {
namespace {

// A freed text of up to this size stays until its id is reused or its page goes. A flood's texts go by whole pages, and
// closing the gap after each would be a thirtieth of the flood's cost.
constexpr std::size_t kLingeringBytesMax = 64;

}  // namespace

InternTable::InternTable(Accounts accounts)
    : memory_(accounts.owner->limit(), accounts.owner), pages_({&memory_, accounts.held}) {
  // The first references to these two are never released.
  entries_.push_back({.references = 1});
  const TextId missing = ids_.allocate();
  const TextId other = intern(kOtherKey);
  PINBAD_ASSERT(missing == kMissingText && other == kOtherText);
}

TextId InternTable::intern(std::string_view text) {
  const std::uint32_t hash = hash_of(text);
  const std::scoped_lock lock(mutex_);
  TextId id = find(text, hash);
  if (id == kNoId) {
    id = ids_.allocate();
    entries_.resize(ids_.bits().size() * kPageIds);
    entries_[id] = {.hash = hash, .size = static_cast<std::uint32_t>(text.size())};
    index_.insert(hash, id);
    store(id, text);
  }
  ++entries_[id].references;
  return id;
}

TextId InternTable::find(std::string_view text) const {
  const std::scoped_lock lock(mutex_);
  return find(text, hash_of(text));
}

std::string InternTable::text(TextId id) const {
  const std::scoped_lock lock(mutex_);
  return std::string(stored(id));
}

std::size_t InternTable::retain(std::span<const TextId> ids) {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  for (const TextId id : ids) {
    bytes += entries_[id].size;
    ++entries_[id].references;
  }
  return bytes;
}

std::size_t InternTable::release(std::span<const TextId> ids) {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  for (const TextId id : ids) {
    bytes += entries_[id].size;
    if (--entries_[id].references == 0) erase(id);
  }
  return bytes;
}

SharedPages<TextPage> InternTable::share() {
  const std::scoped_lock lock(mutex_);
  return pages_.share();
}

std::size_t InternTable::size() const {
  const std::scoped_lock lock(mutex_);
  return ids_.size() - 2;
}

void InternTable::erase(TextId id) {
  index_.erase(entries_[id].hash, id);
  if (ids_.release(id)) {
    pages_.drop(id / kPageIds);
    entries_.resize(ids_.bits().size() * kPageIds);
    if (entries_.size() < entries_.capacity() / 4) entries_.shrink_to_fit();
  } else if (entries_[id].size > kLingeringBytesMax) {
    store(id, "");
  }
}

// A page's texts lie end to end in the order of their ids, so the later ones make way.
void InternTable::store(TextId id, std::string_view text) {
  const std::size_t number = id / kPageIds;
  const std::size_t old_length = pages_.has(number) ? stored(id).size() : 0;
  const std::size_t size = (pages_.has(number) ? pages_[number].bytes.size() : 0) - old_length + text.size();
  const std::size_t capacity_max = size * 3 / 2;
  auto& [starts, bytes] = pages_.edit(number, allocated_bytes(capacity_max));

  const std::size_t slot = id % kPageIds;
  if (size > bytes.capacity()) bytes.reserve(capacity_max);
  const auto place = bytes.erase(bytes.begin() + starts[slot], bytes.begin() + starts[slot + 1]);
  bytes.insert(place, text.begin(), text.end());
  if (bytes.capacity() > capacity_max) bytes.shrink_to_fit();
  for (std::uint32_t& start : std::span(starts).subspan(slot + 1)) start += text.size() - old_length;
}

}  // namespace pinbad::report
