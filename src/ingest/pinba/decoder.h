#pragma once

#include <expected>
#include <memory>
#include <span>
#include <string_view>

#include "ingest/pinba/message.h"
#include "pinbad/ingest/intake.h"
#include "pinbad/pool/writer.h"

namespace pinbad::ingest {

struct Fault {
  Drop reason;
  std::string_view detail;  // Static text that tells the sender's owner what to fix.
};

struct DecodedRequest {
  pool::NewRequest request;
  std::uint32_t times_zeroed = 0;
  std::uint32_t timers_ignored = 0;
};

// Datagram to validated requests. Allocates only in the constructor. Not thread-safe.
class Decoder {
 public:
  // Checks the encoding of the whole datagram, and gives its outer request. That stays valid until the next call of
  // any function here, and while the datagram does.
  [[nodiscard]] std::expected<DecodedRequest, Fault> decode(std::string_view datagram);

  // After a decode() that succeeded: the requests nested in the outer one. Each may be refused on its own.
  [[nodiscard]] std::size_t nested_count() const { return outer_.requests.size(); }
  [[nodiscard]] std::expected<DecodedRequest, Fault> decode_nested(std::size_t index);

 private:
  [[nodiscard]] std::expected<void, Fault> parse_whole(std::string_view bytes);
  [[nodiscard]] std::expected<void, Fault> parse_framed(std::string_view datagram);
  [[nodiscard]] std::expected<DecodedRequest, Fault> validate(const Message& message);
  void collect_timers(const Message& message, DecodedRequest& decoded);

  Message outer_;
  Message inner_;
  Repeated<std::string_view> nested_at_any_depth_;
  Repeated<pool::NewTag> tags_;
  Repeated<pool::NewTimer> timers_;
  Repeated<pool::NewTag> timer_tags_;
  std::unique_ptr<char[]> decompressed_ = std::make_unique_for_overwrite<char[]>(kMessageBytesMax);
};

}  // namespace pinbad::ingest
