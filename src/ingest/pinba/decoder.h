#pragma once

#include <memory>
#include <vector>

#include "ingest/decoder.h"
#include "pinba.pb.h"
#include "pinbad/base/memory.h"

namespace pinbad::ingest {

// Decodes proto/pinba.proto with libprotobuf: plain, or in pinba2's frame.
//
// Every datagram is parsed into one message, which keeps its strings and nested messages for the next, so that steady
// traffic allocates nothing. Left alone, it would grow to the largest that each of its parts has ever been. So it is
// weighed after every kWeighEveryBytes of input, and replaced if it is above kRetainedBytesMax.
class PinbaDecoder final : public Decoder {
 public:
  static constexpr std::size_t kWeighEveryBytes = 16 * kKiB;
  static constexpr std::size_t kRetainedBytesMax = kMiB;

  // Requests below the first level of nesting are not counted, but they too must be well formed.
  [[nodiscard]] Decoded decode(std::string_view datagram) override;
  [[nodiscard]] std::size_t nested_count() const override { return message_.requests_size(); }
  [[nodiscard]] Decoded decode_nested(std::size_t index) override {
    return validate(message_.requests(static_cast<int>(index)));
  }

  [[nodiscard]] std::size_t retained_bytes() const { return message_.SpaceUsedLong(); }

 private:
  [[nodiscard]] std::expected<void, Fault> parse(std::string_view bytes);
  [[nodiscard]] std::expected<void, Fault> parse_framed(std::string_view datagram);
  [[nodiscard]] Decoded validate(const Pinba::Request& message);
  void collect_timers(const Pinba::Request& message, DecodedRequest& decoded);

  Pinba::Request message_;
  std::size_t bytes_since_weighing_ = 0;
  std::vector<std::string_view> words_;
  std::vector<pool::NewTag> tags_;
  std::vector<pool::NewTimer> timers_;  // These two only grow.
  std::vector<pool::NewTag> timer_tags_;
  std::unique_ptr<char[]> decompressed_ = std::make_unique_for_overwrite<char[]>(kMessageBytesMax);
};

}  // namespace pinbad::ingest
