// Seeded Pinba load generator, and the counting sink that marks the physical limit.
// It talks to loopback only. Every mode ends by printing one JSON line.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "workload.h"

namespace {

using pinbad::bench::Workload;

constexpr char kUsage[] =
    "usage: loadgen --port P [--workload W] [--requests N] [--rate R] [--seed S] [--first K]\n"
    "       loadgen --sink --port P [--requests N] [--nap-us U]\n"
    "  --workload  plain (default), timers, wide, churn or nginx\n"
    "  --requests  datagrams to send or to wait for, one request each (default 100000)\n"
    "  --rate      datagrams per second; 0 (default) is flat out\n"
    "  --first     position in the stream to start from, to continue an earlier run\n"
    "  --nap-us    sink's pause after emptying the socket (default 1000); 0 wakes on arrival\n";

constexpr unsigned kBatch = 64;  // Most datagrams per sendmmsg or recvmmsg call.
constexpr int64_t kSecond = 1'000'000'000;

struct Options {
  Workload workload = Workload::plain;
  uint64_t port = 0;
  uint64_t requests = 100'000;
  uint64_t rate = 0;
  uint64_t seed = 1;
  uint64_t first = 0;
  uint64_t nap_us = 1000;
  bool sink = false;
};

[[noreturn]] void die(const char* what) {
  std::fprintf(stderr, "loadgen: %s: %s\n", what, std::strerror(errno));
  std::exit(1);
}

[[noreturn]] void usage() {
  std::fputs(kUsage, stderr);
  std::exit(2);
}

int64_t clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec t{};
  clock_gettime(clock, &t);
  return t.tv_sec * kSecond + t.tv_nsec;
}

void sleep_until(int64_t ns) {
  const timespec t{ns / kSecond, ns % kSecond};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, nullptr);
}

// `attach` is bind or connect.
int loopback_socket(uint64_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  if (fd < 0 || attach(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) die("socket");
  return fd;
}

struct Batch {
  Batch() {
    for (unsigned i = 0; i < kBatch; ++i) {
      headers[i].msg_hdr.msg_iov = &buffers[i];
      headers[i].msg_hdr.msg_iovlen = 1;
    }
  }
  Batch(const Batch&) = delete;

  iovec buffers[kBatch]{};
  mmsghdr headers[kBatch]{};
};

void run_sender(const Options& options) {
  pinbad::bench::Stream stream(options.workload, options.seed, options.first + options.requests);
  std::array<int, 16> sockets{};  // Many source ports, so that SO_REUSEPORT can spread the load.
  for (int& fd : sockets) fd = loopback_socket(options.port, connect);

  // A paced sender wakes 4000 times a second. After a stall it makes up for 2 ms at most:
  // a longer burst would overflow the receiver's socket and be counted as the receiver's loss.
  const uint64_t burst = options.rate ? std::clamp<uint64_t>(options.rate / 4000, 1, kBatch) : kBatch;
  constexpr int64_t kMaxCatchUp = 2'000'000;

  Batch batch;
  uint64_t sent = 0, bytes = 0;
  const int64_t start = clock_ns(), cpu_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  int64_t due = start;
  for (size_t round = 0; sent < options.requests; ++round) {
    const auto wanted = static_cast<unsigned>(std::min(burst, options.requests - sent));
    for (unsigned i = 0; i < wanted; ++i) {
      const std::span<char> datagram = stream.datagram(options.first + sent + i);
      batch.buffers[i] = {datagram.data(), datagram.size()};
    }
    const int done = sendmmsg(sockets[round % sockets.size()], batch.headers, wanted, 0);
    if (done < 0 && errno == EINTR) continue;
    if (done < 0) die("sendmmsg");
    for (int i = 0; i < done; ++i) bytes += batch.headers[i].msg_len;
    sent += static_cast<uint64_t>(done);
    if (options.rate) {
      const int64_t now = clock_ns();
      due = std::max(due + done * kSecond / static_cast<int64_t>(options.rate), now - kMaxCatchUp);
      if (due > now) sleep_until(due);
    }
  }
  std::printf("{\"sent\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"wall_ns\": %" PRId64 ", \"cpu_ns\": %" PRId64 "}\n",
              sent, bytes, clock_ns() - start, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start);
}

// Counts datagrams until all have come, or none has for 0.5 s (20 s before the first).
void run_sink(const Options& options) {
  const int fd = loopback_socket(options.port, bind);
  const int wanted_buffer = 4 << 20;  // The kernel caps this at net.core.rmem_max.
  setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &wanted_buffer, sizeof wanted_buffer);

  constexpr size_t kRoom = 65536 + 1024;  // Not a power of two: keeps buffers in different cache sets.
  std::vector<char> room(kBatch * kRoom);
  Batch batch;
  for (unsigned i = 0; i < kBatch; ++i) batch.buffers[i] = {&room[i * kRoom], kRoom};

  std::puts("ready");
  std::fflush(stdout);
  uint64_t received = 0, calls = 0;
  const int64_t cpu_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  while (received < options.requests) {
    const int got = recvmmsg(fd, batch.headers, kBatch, MSG_DONTWAIT, nullptr);
    if (got < 0) {
      if (errno != EAGAIN && errno != EINTR) die("recvmmsg");
      pollfd readable{fd, POLLIN, 0};
      if (poll(&readable, 1, received ? 500 : 20'000) == 0) break;
      continue;
    }
    received += static_cast<uint64_t>(got);
    ++calls;
    if (got < static_cast<int>(kBatch) && options.nap_us)
      sleep_until(clock_ns() + static_cast<int64_t>(options.nap_us) * 1000);
  }
  std::printf("{\"received\": %" PRIu64 ", \"calls\": %" PRIu64 ", \"cpu_ns\": %" PRId64 "}\n", received, calls,
              clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start);
}

uint64_t parse_number(const char* text) {
  char* end = nullptr;
  const uint64_t value = std::strtoull(text, &end, 10);
  if (*text < '0' || *text > '9' || *end != '\0' || value > 999'999'999'999) usage();
  return value;
}

Options parse_options(int argc, char** argv) {
  Options options;
  std::optional workload = options.workload;
  const std::map<std::string_view, uint64_t*> numbers{{"--port", &options.port},   {"--requests", &options.requests},
                                                      {"--rate", &options.rate},   {"--seed", &options.seed},
                                                      {"--first", &options.first}, {"--nap-us", &options.nap_us}};
  for (int i = 1; i < argc; ++i) {
    const std::string_view flag = argv[i];
    if (flag == "--sink") {
      options.sink = true;
      continue;
    }
    if (++i == argc) usage();
    if (flag == "--workload") {
      workload = pinbad::bench::parse_workload(argv[i]);
    } else if (const auto number = numbers.find(flag); number != numbers.end()) {
      *number->second = parse_number(argv[i]);
    } else {
      usage();
    }
  }
  if (!workload || options.port == 0 || options.port > 65535) usage();
  options.workload = *workload;
  return options;
}

}  // namespace

int main(int argc, char** argv) {
  const Options options = parse_options(argc, argv);
  if (options.sink)
    run_sink(options);
  else
    run_sender(options);
}
