#include "ingest/pinba/message.h"

#include <array>
#include <bit>
#include <cstring>

namespace pinbad::ingest {
namespace {

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kGroupStart = 3, kGroupEnd = 4, kFixed32 = 5 };

constexpr std::uint32_t key(FieldNumber field, WireType type) { return static_cast<std::uint32_t>(field) << 3U | type; }

// Reads protobuf's primitives. After a fault it gives zeros and is at its end.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  [[nodiscard]] bool at_end() const { return at_ == end_; }
  [[nodiscard]] bool failed() const { return failed_; }

  // Keeps the low 32 bits of a wider number, as protobuf does.
  std::uint32_t integer() { return static_cast<std::uint32_t>(varint(10)); }
  std::uint32_t key() { return static_cast<std::uint32_t>(varint(5)); }
  std::string_view bytes() { return take(varint(5)); }

  float real() {
    const std::string_view bytes = take(sizeof(float));
    std::uint32_t bits = 0;
    if (!bytes.empty()) std::memcpy(&bits, bytes.data(), sizeof bits);
    return std::bit_cast<float>(std::endian::native == std::endian::little ? bits : std::byteswap(bits));
  }

  // Senders write the items of a repeated field one after the other, so stay on the field for as long as they do.
  template <auto Read, std::uint32_t Key, typename T>
  void run(Repeated<T>& items) {
    do {
      items.push_back((this->*Read)());
    } while (skip_key<Key>());
  }

  template <auto Read, typename T>
  void packed(Repeated<T>& items) {
    WireReader inner(bytes());
    while (!inner.at_end()) items.push_back((inner.*Read)());
    if (inner.failed()) fail();
  }

  void skip_unknown(std::uint32_t field_key, unsigned depth = 0) {
    constexpr unsigned kGroupDepthMax = 100;
    const std::uint32_t type = field_key & 7U;
    if (field_key >> 3U == 0) return fail();
    if (type == kVarint) {
      integer();
    } else if (type == kBytes) {
      bytes();
    } else if (type == kFixed32 || type == kFixed64) {
      take(type == kFixed32 ? 4 : 8);
    } else if (type == kGroupStart && depth < kGroupDepthMax) {
      const std::uint32_t end_key = field_key - kGroupStart + kGroupEnd;
      for (std::uint32_t inner = key(); inner != end_key && !failed_; inner = key()) skip_unknown(inner, depth + 1);
    } else {
      fail();
    }
  }

 private:
  std::uint64_t varint(unsigned bytes_max) {
    if (at_ != end_ && static_cast<unsigned char>(*at_) < 0x80) [[likely]] {
      return static_cast<unsigned char>(*at_++);
    }
    std::uint64_t value = 0;
    for (unsigned i = 0; i < bytes_max && at_ != end_; ++i) {
      const auto byte = static_cast<unsigned char>(*at_++);
      value |= static_cast<std::uint64_t>(byte & 0x7FU) << (7 * i);
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }

  template <std::uint32_t Key>
  bool skip_key() {
    constexpr std::ptrdiff_t kKeyBytes = Key < 0x80 ? 1 : 2;
    constexpr std::array<unsigned char, 2> kEncoded{Key < 0x80 ? Key : (Key & 0x7FU) | 0x80U, Key >> 7U};
    if (end_ - at_ < kKeyBytes || std::memcmp(at_, kEncoded.data(), kKeyBytes) != 0) return false;
    at_ += kKeyBytes;
    return true;
  }

  std::string_view take(std::uint64_t count) {
    if (count > static_cast<std::uint64_t>(end_ - at_)) [[unlikely]] {
      fail();
      return {};
    }
    at_ += count;
    return {at_ - count, count};
  }

  void fail() {
    failed_ = true;
    at_ = end_;
  }

  const char* at_;
  const char* end_;
  bool failed_ = false;
};

}  // namespace

bool Message::parse(std::string_view bytes) {
  hostname = server_name = script_name = schema = {};
  numbers = {};
  fields_seen = 0;
  for (auto* list : {&timer_hit_count, &timer_tag_count, &timer_tag_name, &timer_tag_value, &tag_name, &tag_value}) {
    list->clear();
  }
  for (auto* list : {&timer_value, &timer_ru_utime, &timer_ru_stime}) list->clear();
  dictionary.clear();
  requests.clear();

  constexpr auto kInteger = &WireReader::integer;
  constexpr auto kReal = &WireReader::real;
  constexpr auto kText = &WireReader::bytes;
  WireReader in(bytes);
  while (!in.at_end()) {
    const std::uint32_t field_key = in.key();
    // clang-format off
    switch (field_key) {
      case key(kHostname, kBytes):          hostname = in.bytes(); break;
      case key(kServerName, kBytes):        server_name = in.bytes(); break;
      case key(kScriptName, kBytes):        script_name = in.bytes(); break;
      case key(kSchema, kBytes):            schema = in.bytes(); break;
      case key(kRequestCount, kVarint):     numbers.request_count = in.integer(); break;
      case key(kDocumentSize, kVarint):     numbers.document_size = in.integer(); break;
      case key(kMemoryPeak, kVarint):       numbers.memory_peak = in.integer(); break;
      case key(kMemoryFootprint, kVarint):  numbers.memory_footprint = in.integer(); break;
      case key(kStatus, kVarint):           numbers.status = in.integer(); break;
      case key(kRequestTime, kFixed32):     numbers.time = in.real(); break;
      case key(kUserTime, kFixed32):        numbers.ru_utime = in.real(); break;
      case key(kSystemTime, kFixed32):      numbers.ru_stime = in.real(); break;

      case key(kTimerHitCount, kVarint):    in.run<kInteger, key(kTimerHitCount, kVarint)>(timer_hit_count); break;
      case key(kTimerTagCount, kVarint):    in.run<kInteger, key(kTimerTagCount, kVarint)>(timer_tag_count); break;
      case key(kTimerTagName, kVarint):     in.run<kInteger, key(kTimerTagName, kVarint)>(timer_tag_name); break;
      case key(kTimerTagValue, kVarint):    in.run<kInteger, key(kTimerTagValue, kVarint)>(timer_tag_value); break;
      case key(kTagName, kVarint):          in.run<kInteger, key(kTagName, kVarint)>(tag_name); break;
      case key(kTagValue, kVarint):         in.run<kInteger, key(kTagValue, kVarint)>(tag_value); break;
      case key(kTimerValue, kFixed32):      in.run<kReal, key(kTimerValue, kFixed32)>(timer_value); break;
      case key(kTimerUserTime, kFixed32):   in.run<kReal, key(kTimerUserTime, kFixed32)>(timer_ru_utime); break;
      case key(kTimerSystemTime, kFixed32): in.run<kReal, key(kTimerSystemTime, kFixed32)>(timer_ru_stime); break;
      case key(kDictionary, kBytes):        in.run<kText, key(kDictionary, kBytes)>(dictionary); break;
      case key(kRequests, kBytes):          requests.push_back(in.bytes()); break;

      case key(kTimerHitCount, kBytes):     in.packed<kInteger>(timer_hit_count); break;
      case key(kTimerTagCount, kBytes):     in.packed<kInteger>(timer_tag_count); break;
      case key(kTimerTagName, kBytes):      in.packed<kInteger>(timer_tag_name); break;
      case key(kTimerTagValue, kBytes):     in.packed<kInteger>(timer_tag_value); break;
      case key(kTagName, kBytes):           in.packed<kInteger>(tag_name); break;
      case key(kTagValue, kBytes):          in.packed<kInteger>(tag_value); break;
      case key(kTimerValue, kBytes):        in.packed<kReal>(timer_value); break;
      case key(kTimerUserTime, kBytes):     in.packed<kReal>(timer_ru_utime); break;
      case key(kTimerSystemTime, kBytes):   in.packed<kReal>(timer_ru_stime); break;

      default:                              in.skip_unknown(field_key); continue;
    }
    // clang-format on
    fields_seen |= 1U << (field_key >> 3U);
  }
  return !in.failed();
}

std::string_view Message::missing_field() const {
  static constexpr std::array<std::string_view, kSystemTime> kRequired{"hostname",      "server_name",   "script_name",
                                                                       "request_count", "document_size", "memory_peak",
                                                                       "request_time",  "ru_utime",      "ru_stime"};
  const auto first_absent = static_cast<std::size_t>(std::countr_one(fields_seen >> kHostname));
  return first_absent < kRequired.size() ? kRequired[first_absent] : std::string_view();
}

}  // namespace pinbad::ingest
