#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/pool/block.h"

namespace pinbad::pool {

class Pool;

// Indexes into NewRequest::words.
struct NewTag {
  std::uint16_t name;
  std::uint16_t value;
};

struct NewTimer {
  TimerNumbers numbers;
  std::uint16_t tag_count;
};

// A validated request. Its texts are any bytes: the writer cuts them and makes them UTF-8.
struct NewRequest {
  std::string_view hostname;
  std::string_view server_name;
  std::string_view script_name;
  std::string_view schema;
  RequestNumbers numbers;
  std::span<const std::string_view> words;
  std::span<const NewTag> tags;
  std::span<const NewTimer> timers;
  std::span<const NewTag> timer_tags;  // Of all timers, end to end.
};

enum class AppendResult : std::uint8_t { stored, pool_full, too_large };

// Gives `raw` as the pool keeps it: up to its first NUL, valid UTF-8, at most kTextBytesMax. May use `storage`.
[[nodiscard]] std::string_view clean_text(std::string_view raw, std::string& storage);

// Appends to one shard of a pool. Allocates only in the constructor. Not thread-safe.
class Writer {
 public:
  Writer(Pool& pool, std::size_t shard);

  // Stores all of the request or nothing. `now` must not go backwards on the monotonic clock.
  [[nodiscard]] AppendResult append(const NewRequest& request, Moment now);

  // Lets the builder see what was appended.
  void publish();

 private:
  struct TextSlot {
    Ref ref = 0;  // 0 if empty: the first record is there, never a text.
    std::uint16_t hash = 0;
  };

  struct ShortText {
    std::array<std::uint64_t, 2> bytes{};  // As they came, before cleaning.
    Ref ref = 0;
    std::uint16_t size = 0;
  };

  struct TagList {
    Ref ref = 0;
    std::uint16_t count = 0;
  };

  [[nodiscard]] bool can_date(Moment now) const;
  void start_block();
  [[nodiscard]] bool try_append(const NewRequest& request, Moment now);
  void intern_words(const NewRequest& request);
  [[nodiscard]] Ref store_tags(std::span<const NewTag> tags);
  [[nodiscard]] Ref intern(std::string_view text);
  [[nodiscard]] Ref find_or_store(std::string_view text, std::size_t hash);
  [[nodiscard]] Ref allocate(std::size_t bytes);
  [[nodiscard]] std::size_t records_end() const { return (rows_ + 1) * sizeof(RequestRecord); }  // With the next one.

  Pool& pool_;
  const std::size_t shard_;
  Block* block_ = nullptr;
  std::uint32_t rows_ = 0;
  std::uint32_t timers_ = 0;
  std::size_t heap_begin_ = 0;
  bool overflowed_ = false;      // The block has refused an allocation, and takes no more.
  std::vector<TextSlot> texts_;  // The block's texts, by open addressing.
  std::size_t text_count_ = 0;
  std::vector<ShortText> short_texts_;  // The last that the block has met with each hash.
  std::vector<TagList> tag_lists_;      // The last that the block has stored with each hash.
  std::vector<Ref> word_refs_;          // For the request being stored; 0 if no tag names the word.
  Ref empty_text_ = 0;                  // Each block has it from the start.
  std::string cleaned_;
};

}  // namespace pinbad::pool
