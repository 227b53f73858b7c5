#include "pinbad/ingest/listener.h"

#include <linux/sock_diag.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include <fmt/core.h>

#include "ingest/decoder.h"
#include "pinbad/base/listening_socket.h"
#include "pinbad/base/socket.h"
#include "pinbad/base/text.h"
#include "pinbad/base/thread.h"
#include "pinbad/ingest/intake.h"

namespace pinbad::ingest {
namespace {

constexpr std::size_t kBatchMax = 64;
// Not a power of two, so that the starts of the buffers fall in different cache sets.
constexpr std::size_t kBufferBytes = kMessageBytesMax + 1 + 1024 + 64;

// What a sudden burst of 256 MB a second would take to fill half of the kernel's buffer, which is twice its nominal
// size.
Duration longest_rest(const ListenerOptions& options, std::size_t receive_buffer) {
  constexpr std::size_t kBurstBytesPerMicrosecond = 256;
  constexpr Duration kRestMax = std::chrono::milliseconds(30);  // Keeps the promise that requests show within 100 ms.
  return std::min({options.gathering_period, kRestMax, Duration(receive_buffer / kBurstBytesPerMicrosecond)});
}

// One of the kernel's SK_MEMINFO_* figures.
std::uint32_t memory_figure(const Descriptor& socket, std::size_t index) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t length = sizeof figures;
  getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &length);
  return figures[index];
}

// Gives the size that the kernel granted.
std::size_t set_receive_buffer(const Descriptor& socket, std::size_t wanted) {
  // The first needs CAP_NET_ADMIN; the second is silently capped at net.core.rmem_max.
  const int bytes = static_cast<int>(std::min<std::size_t>(wanted, 1U << 29U));
  if (!set_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, bytes)) set_option(socket, SOL_SOCKET, SO_RCVBUF, bytes);
  return memory_figure(socket, SK_MEMINFO_RCVBUF) / 2;  // Linux doubles it, for its bookkeeping.
}

}  // namespace

// One socket, read by one thread into one shard.
class Listener::Receiver {
 public:
  Receiver(Descriptor socket, Intake& intake, std::size_t shard, const Clock& clock, Duration rest_max)
      : socket_(std::move(socket)),
        intake_(intake),
        shard_(shard),
        clock_(clock),
        rest_max_(rest_max),
        progress_(clock.now()) {
    for (std::size_t i = 0; i < kBatchMax; ++i) {
      buffers_[i] = {bytes_.get() + i * kBufferBytes, kBufferBytes};
      headers_[i].msg_hdr = {
          .msg_name = sources_[i].get(), .msg_namelen = sources_[i].size, .msg_iov = &buffers_[i], .msg_iovlen = 1};
    }
    thread_ = start_thread("ingest", [this](const std::stop_token& stop) { run(stop); });
  }

  [[nodiscard]] Instant last_progress() const { return progress_.load(std::memory_order_relaxed); }

 private:
  void run(const std::stop_token& stop) {
    // On a UDP socket this reports ENOTCONN, but does end a poll().
    const std::stop_callback wake(stop, [this] { shutdown(socket_.get(), SHUT_RD); });
    while (!stop.stop_requested()) {
      const Instant previous = last_progress();
      const std::size_t count = drain();
      if (count >= kDrainMax) continue;
      // A wake-up costs as much as a dozen datagrams, so it is better to let them gather, unless they come so seldom
      // that none would. Under heavy load the rest is short, to keep the buffer free for when the thread is held up.
      const Duration gap = (last_progress() - previous) / std::max<std::int64_t>(static_cast<std::int64_t>(count), 1);
      if (count > 0 && gap < rest_max_) {
        std::this_thread::sleep_for(std::min(rest_max_, kGatheredWanted * gap));
      } else {
        pollfd readable{socket_.get(), POLLIN, 0};
        poll(&readable, 1, /*timeout=*/1000);
      }
    }
    drain();
  }

  // Reads until the socket is empty, or enough has come that the bookkeeping is due. Returns how many.
  std::size_t drain() {
    std::size_t total = 0;
    for (std::size_t count = kBatchMax; count == kBatchMax && total < kDrainMax; total += count) count = receive();
    const Instant now = clock_.now();
    progress_.store(now, std::memory_order_relaxed);
    const std::uint32_t drops = memory_figure(socket_, SK_MEMINFO_DROPS);
    if (drops != drops_counted_) intake_.count_kernel_drops(shard_, drops - std::exchange(drops_counted_, drops), now);
    return total;
  }

  std::size_t receive() {
    const int received = recvmmsg(socket_.get(), headers_.data(), kBatchMax, 0, nullptr);
    if (received <= 0) return 0;
    const auto count = static_cast<std::size_t>(received);
    for (std::size_t i = 0; i < count; ++i) {
      datagrams_[i] = {sources_[i].host(), {static_cast<const char*>(buffers_[i].iov_base), headers_[i].msg_len}};
      headers_[i].msg_hdr.msg_namelen = sources_[i].size;
    }
    intake_.accept(shard_, std::span(datagrams_).first(count), clock_.moment());
    return count;
  }

  static constexpr std::size_t kDrainMax = 256 * kBatchMax;
  static constexpr int kGatheredWanted = 256;

  const Descriptor socket_;
  Intake& intake_;
  const std::size_t shard_;
  const Clock& clock_;
  const Duration rest_max_;
  std::atomic<Instant> progress_;
  std::uint32_t drops_counted_ = 0;
  const std::unique_ptr<char[]> bytes_ = std::make_unique_for_overwrite<char[]>(kBatchMax * kBufferBytes);
  std::array<iovec, kBatchMax> buffers_{};
  std::array<SocketAddress, kBatchMax> sources_{};
  std::array<mmsghdr, kBatchMax> headers_{};
  std::array<Datagram, kBatchMax> datagrams_{};
  std::jthread thread_;  // Last, so that it is joined first.
};

std::expected<std::unique_ptr<Listener>, std::string> Listener::open(const ListenerOptions& options, Intake& intake,
                                                                     const Clock& clock, const Log& log) {
  const bool is_all = options.address.empty() || equals_ignoring_case(options.address, "all");
  auto sockets = listen_udp(is_all ? "*" : options.address, options.port, intake.shard_count(),
                            {"packets", "--pinba-address", "--pinba-port"});
  if (!sockets) return std::unexpected(sockets.error());

  std::unique_ptr<Listener> listener(new Listener);
  listener->port_ = sockets->front().port;
  listener->endpoint_ = sockets->front().name;
  std::size_t granted = 0;
  for (std::size_t shard = 0; shard < sockets->size(); ++shard) {
    Descriptor& socket = (*sockets)[shard].socket;
    granted = set_receive_buffer(socket, options.receive_buffer);
    listener->receivers_.push_back(
        std::make_unique<Receiver>(std::move(socket), intake, shard, clock, longest_rest(options, granted)));
  }
  if (granted < options.receive_buffer) {
    log.warning(
        fmt::format("the system caps the UDP receive buffer at {} bytes, so bursts may be dropped; to fix it, "
                    "run: sysctl -w net.core.rmem_max={}",
                    granted, options.receive_buffer));
  }
  return listener;
}

Listener::Listener() = default;
Listener::~Listener() = default;

Instant Listener::last_progress() const {
  Instant oldest = Instant::max();
  for (const auto& receiver : receivers_) oldest = std::min(oldest, receiver->last_progress());
  return oldest;
}

}  // namespace pinbad::ingest
