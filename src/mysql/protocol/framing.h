#pragma once

// A packet travels as one or more frames, each with a 3-byte length and a sequence number.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "mysql/protocol/connection_memory.h"
#include "mysql/protocol/protocol.h"
#include "mysql/protocol/transport.h"
#include "pinbad/base/assert.h"

namespace pinbad::mysql {

// Joins bytes, as they arrive, into packets.
class PacketReader {
 public:
  // A packet that is refused for its size is read to its end but not kept: only then will a client read the refusal.
  enum class Status : std::uint8_t { incomplete, complete, too_large, no_memory, out_of_order };

  explicit PacketReader(MemoryBudget& budget, std::size_t frame_bytes_max = kFrameBytesMax)
      : frame_bytes_max_(frame_bytes_max), lease_(budget, kLeaseFreeBytes) {}

  // Drops the last packet and gets ready for the next.
  void expect(std::uint8_t sequence, std::size_t bytes_max);

  // Consumes `input` up to the end of the packet. After any status but `incomplete`, call expect() first.
  [[nodiscard]] Status feed(std::string_view& input);

  // The packet for which feed() has just given `complete`. May point into the last input.
  [[nodiscard]] std::string_view payload() const { return payload_; }

  [[nodiscard]] std::uint8_t next_sequence() const { return sequence_; }
  [[nodiscard]] bool started() const { return started_; }
  [[nodiscard]] bool discarding() const { return outcome_ != Status::complete; }

  // How much can be fed without reaching past this packet.
  [[nodiscard]] std::size_t bytes_wanted() const;

 private:
  void reserve_frame();

  std::size_t frame_bytes_max_;
  std::size_t bytes_max_ = 0;
  std::uint8_t sequence_ = 0;
  bool started_ = false;
  Status outcome_ = Status::complete;  // What feed() will give at the packet's end.
  std::string header_;
  std::size_t frame_bytes_left_ = 0;
  bool last_frame_ = false;
  std::string buffer_;
  MemoryLease lease_;  // Charges buffer_ to connection_memory.
  std::string_view payload_;
};

// Gathers packets and sends them in few writes. Once the client is gone it discards everything.
class PacketWriter {
 public:
  static constexpr std::size_t kFullBytes = 32 * kKiB;

  explicit PacketWriter(Transport& transport, std::size_t frame_bytes_max = kFrameBytesMax)
      : transport_(transport), frame_bytes_max_(frame_bytes_max) {}

  void set_sequence(std::uint8_t sequence) { sequence_ = sequence; }
  [[nodiscard]] std::uint8_t next_sequence() const { return sequence_; }

  void write(std::string_view payload);
  void write_frame(std::string_view frame) { buffer_ += frame; }  // One that has its header already.

  // To build a payload in place: open(), append to the string, then close() or take_back().
  [[nodiscard]] std::string& open();
  void close();
  [[nodiscard]] std::string take_back();

  // To send a payload that is too large to hold: announce its size, then stream all of it, flushing at will.
  void announce(std::size_t payload_bytes);
  void stream(std::string_view piece);

  [[nodiscard]] bool full() const { return buffer_.size() >= kFullBytes; }

  // Asks `give_up` now and then while the client makes it wait. False if it gave up, or if the client is gone.
  bool flush(const std::function<bool()>& give_up = {});

  // Treats the client as gone.
  void abandon() { broken_ = true; }
  [[nodiscard]] bool broken() const { return broken_; }

  // Requires that nothing waits to be sent.
  void release_memory() {
    PINBAD_ASSERT(buffer_.empty());
    std::string().swap(buffer_);
  }

 private:
  void start_frame();

  Transport& transport_;
  std::size_t frame_bytes_max_;
  std::string buffer_;
  std::size_t sent_ = 0;           // How much of buffer_ the transport has taken.
  std::size_t payload_start_ = 0;  // Where in buffer_ the payload of the open packet starts.
  std::size_t packet_bytes_left_ = 0;
  std::size_t frame_bytes_left_ = 0;
  bool last_frame_ = false;
  std::uint8_t sequence_ = 0;
  bool broken_ = false;
};

}  // namespace pinbad::mysql
