#include <malloc.h>
#include <unistd.h>

#include <string>
#include <string_view>
#include <vector>

#include "pinbad/daemon/commands.h"

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // Each thread gets a heap of its own, so that the builder never waits for a lock that a statement's low-priority
  // thread holds. Left to adapt, the thresholds would grow until each of those heaps kept up to 64 MiB for good.
  mallopt(M_ARENA_MAX, 1 << 16);
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
  mallopt(M_TRIM_THRESHOLD, 512 << 10);
#endif
  pinbad::daemon::Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  const std::vector<std::string> arguments(argv + (argc > 0 ? 1 : 0), argv + argc);
  return pinbad::daemon::run(arguments, environment);
}
