#include "ingest/pinba/decoder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <lz4.h>

namespace pinbad::ingest {
namespace {

// pinba2's frame: a first byte from 0x10 to 0x1F, one of flags, and a length that nobody reads.
constexpr std::size_t kFrameHeaderBytes = 4;

bool may_be_framed(std::string_view datagram) {
  return datagram.size() >= kFrameHeaderBytes && static_cast<unsigned char>(datagram[0]) >> 4U == 1;
}

std::unexpected<Fault> fault(Drop reason, std::string_view detail) { return std::unexpected(Fault{reason, detail}); }

std::expected<void, Fault> parse(std::string_view bytes, Message& message) {
  if (!message.parse(bytes)) return fault(Drop::not_protobuf, "not valid protobuf, or cut short");
  if (const std::string_view field = message.missing_field(); !field.empty()) return fault(Drop::missing_field, field);
  return {};
}

// A Unix timestamp sent as a duration is finite, and would swamp every total: hence the ceiling.
float checked_time(float seconds, std::uint32_t& zeroed) {
  constexpr float kSecondsMax = 30 * 24 * 3600;
  if (seconds >= 0 && seconds <= kSecondsMax) [[likely]] {
    return seconds;
  }
  ++zeroed;
  return 0;
}

}  // namespace

std::expected<DecodedRequest, Fault> Decoder::decode(std::string_view datagram) {
  if (datagram.empty()) return fault(Drop::empty, "the datagram has no bytes");
  if (datagram.size() > kMessageBytesMax) return fault(Drop::too_large, "larger than a UDP datagram");
  // A plain request may begin like a frame, so the frame is only tried second.
  auto parsed = parse_whole(datagram);
  if (!parsed && may_be_framed(datagram)) {
    const bool is_mostly_plain = parsed.error().reason == Drop::missing_field;
    if (auto framed = parse_framed(datagram); framed || !is_mostly_plain) parsed = framed;
  }
  if (!parsed) return std::unexpected(parsed.error());
  return validate(outer_);
}

std::expected<DecodedRequest, Fault> Decoder::decode_nested(std::size_t index) {
  if (auto parsed = parse(outer_.requests[index], inner_); !parsed) return std::unexpected(parsed.error());
  return validate(inner_);
}

// Requests below the first level are not counted, but they too must be well formed.
std::expected<void, Fault> Decoder::parse_whole(std::string_view bytes) {
  nested_at_any_depth_.clear();
  Message* message = &outer_;
  for (std::size_t next = 0;; message = &inner_, bytes = nested_at_any_depth_[next++]) {
    if (auto parsed = parse(bytes, *message); !parsed) return parsed;
    for (const std::string_view nested : message->requests.items()) nested_at_any_depth_.push_back(nested);
    if (next == nested_at_any_depth_.size()) return {};
  }
}

std::expected<void, Fault> Decoder::parse_framed(std::string_view datagram) {
  const std::string_view body = datagram.substr(kFrameHeaderBytes);
  const bool is_compressed = ((datagram[0] | datagram[1]) & 1) != 0;
  if (!is_compressed) return parse_whole(body);
  const int size =
      LZ4_decompress_safe(body.data(), decompressed_.get(), static_cast<int>(body.size()), kMessageBytesMax);
  if (size < 0) return fault(Drop::bad_compression, "not an LZ4 block of at most 65,535 bytes");
  return parse_whole({decompressed_.get(), static_cast<std::size_t>(size)});
}

std::expected<DecodedRequest, Fault> Decoder::validate(const Message& message) {
  const std::size_t timer_count = message.timer_hit_count.size();
  if (message.timer_value.size() != timer_count || message.timer_tag_count.size() != timer_count) {
    return fault(Drop::timer_arrays, "timer_hit_count, timer_value and timer_tag_count differ in length");
  }
  const auto tag_counts = message.timer_tag_count.items();
  const std::uint64_t promised = std::accumulate(tag_counts.begin(), tag_counts.end(), std::uint64_t{0});
  if (promised > std::min(message.timer_tag_name.size(), message.timer_tag_value.size())) {
    return fault(Drop::timer_arrays, "timer_tag_count promises more tags than timer_tag_name and timer_tag_value hold");
  }
  if (message.tag_name.size() != message.tag_value.size()) {
    return fault(Drop::tag_arrays, "tag_name and tag_value differ in length");
  }
  if (timer_count > 0 && message.dictionary.size() == 0) {
    return fault(Drop::dictionary_index, "timers with an empty dictionary");
  }
  tags_.clear();
  for (std::size_t i = 0; i < message.tag_name.size(); ++i) {
    if (std::max(message.tag_name[i], message.tag_value[i]) >= message.dictionary.size()) {
      return fault(Drop::dictionary_index, "a request tag points past the dictionary");
    }
    tags_.push_back(
        {static_cast<std::uint16_t>(message.tag_name[i]), static_cast<std::uint16_t>(message.tag_value[i])});
  }

  DecodedRequest decoded{.request = {.hostname = message.hostname,
                                     .server_name = message.server_name,
                                     .script_name = message.script_name,
                                     .schema = message.schema,
                                     .numbers = message.numbers,
                                     .words = message.dictionary.items(),
                                     .tags = tags_.items()}};
  pool::RequestNumbers& numbers = decoded.request.numbers;
  for (float* time : {&numbers.time, &numbers.ru_utime, &numbers.ru_stime}) {
    *time = checked_time(*time, decoded.times_zeroed);
  }
  collect_timers(message, decoded);
  return decoded;
}

void Decoder::collect_timers(const Message& message, DecodedRequest& decoded) {
  timers_.clear();
  timer_tags_.clear();
  std::size_t next_tag = 0;
  for (std::size_t i = 0; i < message.timer_hit_count.size(); ++i) {
    const auto time = [&](const Repeated<float>& times) {
      return i < times.size() ? checked_time(times[i], decoded.times_zeroed) : 0;
    };
    pool::TimerNumbers numbers{message.timer_hit_count[i], time(message.timer_value), time(message.timer_ru_utime),
                               time(message.timer_ru_stime)};
    if (numbers.hits == 0 && numbers.value > 0) numbers.hits = 1;  // As nginx sends every timer.

    const std::size_t first_tag = std::exchange(next_tag, next_tag + message.timer_tag_count[i]);
    if (numbers.hits == 0 || first_tag == next_tag) {
      ++decoded.timers_ignored;
      continue;
    }
    const std::size_t tags_before = timer_tags_.size();
    for (std::size_t tag = first_tag; tag < next_tag; ++tag) {
      const std::uint32_t name = message.timer_tag_name[tag];
      const std::uint32_t value = message.timer_tag_value[tag];
      if (std::max(name, value) >= message.dictionary.size()) continue;
      timer_tags_.push_back({static_cast<std::uint16_t>(name), static_cast<std::uint16_t>(value)});
    }
    timers_.push_back({numbers, static_cast<std::uint16_t>(timer_tags_.size() - tags_before)});
  }
  decoded.request.timers = timers_.items();
  decoded.request.timer_tags = timer_tags_.items();
}

}  // namespace pinbad::ingest
