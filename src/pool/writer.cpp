#include "pinbad/pool/writer.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <new>

#include <boost/endian/conversion.hpp>

#include "pinbad/base/hash.h"
#include "pinbad/base/text.h"
#include "pinbad/pool/pool.h"

namespace pinbad::pool {
namespace {

constexpr std::size_t kTextSlots = 16384;
constexpr std::size_t kTextsMax = kTextSlots / 4 * 3;  // More than one datagram can name.
constexpr unsigned kTagListBits = 13;
constexpr unsigned kShortTextBits = 10;
constexpr std::size_t kWordsMax = std::numeric_limits<std::uint16_t>::max() + 1;

// A block dates its rows by one offset, so it ends when the wall clock has stepped by this much.
constexpr Duration kWallDriftMax = std::chrono::milliseconds(10);

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<signed char>(c) > 0; });
}

// All of a text of 1 to 16 bytes, read in pieces that may overlap. Texts of one size are equal if these are.
std::array<std::uint64_t, 2> as_integers(std::string_view text) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
  const std::size_t size = text.size();
  if (size < 4) return {bytes[0] + 256U * bytes[size / 2], bytes[size - 1]};
  const auto piece = [bytes](std::size_t at) -> std::uint64_t { return boost::endian::load_little_u32(bytes + at); };
  const std::size_t inward = size / 8 * 4;
  return {piece(0) << 32U | piece(inward), piece(size - 4) << 32U | piece(size - 4 - inward)};
}

}  // namespace

std::string_view clean_text(std::string_view raw, std::string& storage) {
  if (is_plain_ascii(raw.substr(0, kTextBytesMax))) return raw.substr(0, kTextBytesMax);
  raw = raw.substr(0, kTextBytesMax + 3);  // Enough to finish a character that starts within the limit.
  storage.clear();
  append_as_utf8(raw.substr(0, raw.find('\0')), storage);
  return cut_utf8(storage, kTextBytesMax);
}

Writer::Writer(Pool& pool, std::size_t shard)
    : pool_(pool),
      shard_(shard),
      texts_(kTextSlots),
      short_texts_(1U << kShortTextBits),
      tag_lists_(1U << kTagListBits) {
  word_refs_.reserve(kWordsMax);
  cleaned_.reserve(4 * (kTextBytesMax + 3));
}

AppendResult Writer::append(const NewRequest& request, Moment now) {
  if (block_ != nullptr && can_date(now) && try_append(request, now)) return AppendResult::stored;
  publish();
  block_ = pool_.open_block(shard_, now);
  if (block_ == nullptr) return AppendResult::pool_full;
  start_block();
  if (try_append(request, now)) return AppendResult::stored;
  start_block();
  return AppendResult::too_large;
}

void Writer::publish() {
  if (block_ != nullptr) pool_.publish(*block_, rows_);
}

bool Writer::can_date(Moment now) const {
  const Duration age = now.instant - block_->start.instant;
  return age.count() <= std::numeric_limits<decltype(RequestRecord::arrival)>::max() &&
         std::chrono::abs(now.wall - block_->start.wall - age) <= kWallDriftMax;
}

void Writer::start_block() {
  rows_ = timers_ = 0;
  heap_begin_ = kBlockBytes;
  overflowed_ = false;
  text_count_ = 0;
  std::ranges::fill(texts_, TextSlot{});
  std::ranges::fill(short_texts_, ShortText{});
  std::ranges::fill(tag_lists_, TagList{});
  empty_text_ = find_or_store("", TextHash{}(""));
}

// What a failed attempt has written is never pointed to.
bool Writer::try_append(const NewRequest& request, Moment now) {
  if (rows_ == kBlockRequestsMax || heap_begin_ < records_end()) return false;
  // Scripts are many, so this one's slot is seldom in the cache. It is fetched while the other texts are found.
  const std::size_t script_hash = TextHash{}(request.script_name);
  __builtin_prefetch(&texts_[script_hash % kTextSlots]);
  intern_words(request);

  const RequestRecord record{
      .arrival = static_cast<std::uint32_t>((now.instant - block_->start.instant).count()),
      .hostname = intern(request.hostname),
      .server_name = intern(request.server_name),
      .script_name = find_or_store(request.script_name, script_hash),
      .schema = intern(request.schema),
      .numbers = request.numbers,
      .tags = store_tags(request.tags),
      .tag_count = static_cast<std::uint16_t>(request.tags.size()),
      .timers = allocate(request.timers.size() * sizeof(TimerRecord)),
      .timer_count = static_cast<std::uint16_t>(request.timers.size()),
      .first_timer = static_cast<std::uint16_t>(timers_),
  };
  if (overflowed_) return false;

  auto* timer = reinterpret_cast<TimerRecord*>(block_->data + record.timers * kHeapUnit);
  const NewTag* tags = request.timer_tags.data();
  for (const auto& [numbers, tag_count] : request.timers) {
    new (timer++) TimerRecord{numbers, store_tags({tags, tag_count}), tag_count};
    tags += tag_count;
  }
  if (overflowed_) return false;
  new (block_->data + rows_ * sizeof record) RequestRecord(record);
  ++rows_;
  timers_ += record.timer_count;
  return true;
}

// Only those that a tag names. Marking them first spares each tag a branch that the processor would guess wrong.
void Writer::intern_words(const NewRequest& request) {
  word_refs_.assign(request.words.size(), 0);
  for (const std::span<const NewTag> tags : {request.tags, request.timer_tags}) {
    for (const NewTag tag : tags) word_refs_[tag.name] = word_refs_[tag.value] = 1;
  }
  for (std::size_t i = 0; i < word_refs_.size(); ++i) {
    if (word_refs_[i] != 0) word_refs_[i] = intern(request.words[i]);
  }
}

// Thousands of timers have the same tags, and share one list: that is a third of their memory, and reports read each
// list once. A list that has lost its slot to another is only stored again.
Ref Writer::store_tags(std::span<const NewTag> tags) {
  if (tags.empty() || overflowed_) return 0;
  std::uint64_t hash = 0;
  for (const NewTag tag : tags) {
    const std::uint64_t refs = std::uint64_t{word_refs_[tag.name]} << 16U | word_refs_[tag.value];
    hash = (std::rotl(hash, 32) ^ refs) * kHashMultiplier;
  }

  const auto stored = [this](NewTag tag) { return Tag{word_refs_[tag.name], word_refs_[tag.value]}; };
  const auto at = [this](Ref ref) { return reinterpret_cast<Tag*>(block_->data + ref * kHeapUnit); };
  TagList& list = tag_lists_[hash >> (64 - kTagListBits)];
  if (std::ranges::equal(tags, std::span(at(list.ref), list.count), {}, stored)) return list.ref;
  const Ref ref = allocate(tags.size() * sizeof(Tag));
  if (overflowed_) return 0;
  std::ranges::transform(tags, at(ref), stored);
  list = {ref, static_cast<std::uint16_t>(tags.size())};
  return ref;
}

// Nearly all of a request's texts are short. Comparing those as integers halves the time of finding them.
Ref Writer::intern(std::string_view text) {
  if (text.size() > sizeof ShortText::bytes) return find_or_store(text, TextHash{}(text));
  if (text.empty()) return empty_text_;
  const auto bytes = as_integers(text);
  const std::uint64_t hash = ((bytes[0] * kHashMultiplier) ^ bytes[1]) * kHashMultiplier;
  ShortText& known = short_texts_[hash >> (64 - kShortTextBits)];
  if (known.bytes[0] != bytes[0] || known.bytes[1] != bytes[1] || known.size != text.size()) {
    known = {bytes, find_or_store(text, TextHash{}(text)), static_cast<std::uint16_t>(text.size())};
  }
  return known.ref;
}

// Stored texts are clean, so one that is found as it came needs no cleaning.
Ref Writer::find_or_store(std::string_view text, std::size_t hash) {
  const auto check = static_cast<std::uint16_t>(hash / kTextSlots);
  std::size_t slot = hash % kTextSlots;
  for (; texts_[slot].ref != 0; slot = (slot + 1) % kTextSlots) {
    if (texts_[slot].hash == check && block_->heap().text(texts_[slot].ref) == text) return texts_[slot].ref;
  }
  if (text.data() != cleaned_.data()) {
    const std::string_view clean = clean_text(text, cleaned_);
    if (clean != text) return find_or_store(clean, TextHash{}(clean));
  }

  overflowed_ |= text_count_ == kTextsMax;
  const Ref ref = allocate(stored_bytes(text));
  if (overflowed_) return ref;
  store_text(text, block_->data + ref * kHeapUnit);
  texts_[slot] = {ref, check};
  ++text_count_;
  return ref;
}

// Sets `overflowed_` if there is no room.
Ref Writer::allocate(std::size_t bytes) {
  overflowed_ |= heap_begin_ < records_end() + bytes;
  if (overflowed_) return 0;
  heap_begin_ -= bytes;
  return static_cast<Ref>(heap_begin_ / kHeapUnit);
}

}  // namespace pinbad::pool
