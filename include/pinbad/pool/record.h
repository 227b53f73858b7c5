#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace pinbad::pool {

// Names and tag values are valid UTF-8 without NULs, and are cut to this many bytes.
inline constexpr std::size_t kTextBytesMax = 1024;

// No time in a record is longer.
inline constexpr std::chrono::seconds kTimeMax = std::chrono::days(30);

// A place in a heap of up to 256 KiB, in units of kHeapUnit bytes. Within one block, equal texts have equal Refs, and
// records whose tags have equal Refs have the same tags.
using Ref = std::uint16_t;
inline constexpr std::size_t kHeapUnit = 4;

struct Tag {
  Ref name;
  Ref value;

  friend bool operator==(Tag, Tag) = default;
};

// Times are seconds, as on the wire, but known to be from 0 to kTimeMax. Sizes are bytes. History stores these two
// structs word by word, so a new member has 32 bits and goes last.
struct RequestNumbers {
  std::uint32_t request_count = 0;
  std::uint32_t document_size = 0;
  std::uint32_t memory_peak = 0;
  std::uint32_t memory_footprint = 0;
  std::uint32_t status = 0;
  float time = 0;
  float ru_utime = 0;
  float ru_stime = 0;
};

struct TimerNumbers {
  std::uint32_t hits = 0;  // At least 1.
  float value = 0;
  float ru_utime = 0;
  float ru_stime = 0;
};

// Everything that reads a time goes through this, so raw rows and reports agree to the last digit.
[[nodiscard]] inline std::int64_t to_micros(float seconds) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and llround() is a call.
  return static_cast<std::int64_t>(static_cast<double>(seconds) * 1e6 + 0.5);
}

struct TimerRecord {
  TimerNumbers numbers;
  Ref tags;
  std::uint16_t tag_count;
};

struct RequestRecord {
  std::uint32_t arrival;  // Microseconds after its block's start.
  Ref hostname;
  Ref server_name;
  Ref script_name;
  Ref schema;
  RequestNumbers numbers;
  Ref tags;
  std::uint16_t tag_count;
  Ref timers;
  std::uint16_t timer_count;
  std::uint16_t first_timer;  // How many timers the block holds before this request's.
};

// The back of a block, where its records' timers, tags and texts are; it resolves their Refs. A text is stored as a
// 16-bit length and its bytes.
class Heap {
 public:
  explicit Heap(const std::byte* base = nullptr) : base_(base) {}

  [[nodiscard]] std::string_view text(Ref ref) const {
    std::uint16_t length = 0;
    std::memcpy(&length, at<char>(ref), sizeof length);
    return {at<char>(ref) + sizeof length, length};
  }
  [[nodiscard]] std::span<const TimerRecord> timers(const RequestRecord& request) const {
    return {at<TimerRecord>(request.timers), request.timer_count};
  }
  template <typename Record>
  [[nodiscard]] std::span<const Tag> tags(const Record& record) const {
    return {at<Tag>(record.tags), record.tag_count};
  }

  // The value of the first tag with this name.
  [[nodiscard]] std::optional<std::string_view> find(std::span<const Tag> tags, std::string_view name) const {
    for (const Tag& tag : tags) {
      if (text(tag.name) == name) return text(tag.value);
    }
    return std::nullopt;
  }

 private:
  template <typename T>
  [[nodiscard]] const T* at(Ref ref) const {
    return reinterpret_cast<const T*>(base_ + ref * kHeapUnit);
  }

  const std::byte* base_;
};

// "name=value,name=value" in the order given, with each name and value cut to `width` bytes, and the whole to
// kTextBytesMax. Nothing is escaped. Replaces what `out` held.
void format_tags(Heap heap, std::span<const Tag> tags, std::size_t width, std::string& out);

// The same, sorted by name and with only the first tag of each name, so that equal sets read the same.
void format_tag_set(Heap heap, std::span<const Tag> tags, std::string& out);

// The heap bytes that a text takes.
[[nodiscard]] constexpr std::size_t stored_bytes(std::string_view text) {
  return (sizeof(std::uint16_t) + text.size() + kHeapUnit - 1) / kHeapUnit * kHeapUnit;
}

// Writes `text` where Heap::text() will find it. Needs stored_bytes(text) of room.
inline void store_text(std::string_view text, std::byte* out) {
  const auto length = static_cast<std::uint16_t>(text.size());
  std::memcpy(out, &length, sizeof length);
  if (length > 0) std::memcpy(out + sizeof length, text.data(), length);
}

}  // namespace pinbad::pool
