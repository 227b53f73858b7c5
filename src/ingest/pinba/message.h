#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "pinbad/pool/record.h"

namespace pinbad::ingest {

// No UDP payload is larger, and a compressed one may not grow larger.
inline constexpr std::size_t kMessageBytesMax = 65535;

// The field numbers of proto/pinba.proto.
enum FieldNumber : std::uint8_t {
  kHostname = 1,
  kServerName,
  kScriptName,
  kRequestCount,
  kDocumentSize,
  kMemoryPeak,
  kRequestTime,
  kUserTime,
  kSystemTime,
  kTimerHitCount,
  kTimerValue,
  kTimerTagCount,
  kTimerTagName,
  kTimerTagValue,
  kDictionary,
  kStatus,
  kMemoryFootprint,
  kRequests,
  kSchema,
  kTagName,
  kTagValue,
  kTimerUserTime,
  kTimerSystemTime,
};

// A list with room for all that one message can hold, since every item takes a byte of it at least.
// Only the part that is used becomes resident.
template <typename T>
class Repeated {
 public:
  void clear() { end_ = items_.get(); }
  void push_back(const T& item) { std::construct_at(end_++, item); }

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - items_.get()); }
  [[nodiscard]] const T& operator[](std::size_t index) const { return items_.get()[index]; }
  [[nodiscard]] std::span<const T> items() const { return {items_.get(), end_}; }

 private:
  struct Free {
    void operator()(T* items) const { std::allocator<T>().deallocate(items, kMessageBytesMax); }
  };

  std::unique_ptr<T, Free> items_{std::allocator<T>().allocate(kMessageBytesMax)};
  T* end_ = items_.get();
};

// One Pinba.Request as it is on the wire, unchecked. Its texts point into the parsed bytes.
//
// Decoded by hand, and held equal to libprotobuf by a differential test: that library takes three times as long,
// copies each text, and allocates for nested requests.
struct Message {
  std::string_view hostname;
  std::string_view server_name;
  std::string_view script_name;
  std::string_view schema;
  pool::RequestNumbers numbers;
  Repeated<std::uint32_t> timer_hit_count, timer_tag_count, timer_tag_name, timer_tag_value, tag_name, tag_value;
  Repeated<float> timer_value, timer_ru_utime, timer_ru_stime;
  Repeated<std::string_view> dictionary;
  Repeated<std::string_view> requests;  // Still encoded.
  std::uint32_t fields_seen = 0;        // A bit for each, by number.

  // Replaces the contents. False if `bytes` is not protobuf. Requires at most kMessageBytesMax of them.
  [[nodiscard]] bool parse(std::string_view bytes);

  // The name of the first required field that is absent; empty if none is.
  [[nodiscard]] std::string_view missing_field() const;
};

}  // namespace pinbad::ingest
