// Usage: day_server PORT
// Plays a day of the workload `timers` on a simulated clock, prints a line, and then serves the page on loopback while
// the traffic goes on in real time, until it is killed. bench/page.py measures against it.

#include <cstdio>
#include <thread>

#include <fmt/core.h>

#include "pinbad/web/server.h"
#include "support/stack.h"
#include "workload.h"

namespace pinbad::bench {
namespace {

constexpr int kRequestsPerSecond = 200;
constexpr std::chrono::seconds kSecond(1);

void serve(std::uint16_t port) {
  test::Stack stack({.pool = {}});
  Stream stream(Workload::timers, 1, kCycle);
  std::uint64_t sent = 0;
  const auto play_second = [&] {
    for (int i = 0; i < kRequestsPerSecond; ++i) {
      const std::span<char> datagram = stream.datagram(sent++);
      stack.send({datagram.data(), datagram.size()});
      stack.clock.advance(Duration(kSecond) / kRequestsPerSecond);
    }
    if (sent % (10 * kRequestsPerSecond) == 0) stack.builder.catch_up();
  };
  for (auto played = kSecond; played <= std::chrono::days(1); played += kSecond) play_second();

  auth::Realm realm(auth::load_security({}, {}).value());
  const web::Inputs inputs{stack.clock, realm, stack.engine, stack.query_memory,
                           std::string(catalog::kDefaultDatabase)};
  web::Server server = web::Server::listen({port, "127.0.0.1"}, inputs, Log()).value();
  server.start();
  fmt::print("serving\n");
  std::fflush(stdout);
  for (auto next = std::chrono::steady_clock::now();; std::this_thread::sleep_until(next += kSecond)) play_second();
}

}  // namespace
}  // namespace pinbad::bench

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: day_server PORT");
  pinbad::bench::serve(static_cast<std::uint16_t>(std::stoi(argv[1])));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
