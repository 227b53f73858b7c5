#include "pinbad/base/thread.h"

#include <pthread.h>

namespace pinbad {

std::jthread start_thread(const char* name, std::function<void(const std::stop_token&)> body) {
  return std::jthread([name, body = std::move(body)](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), name);
    body(stop);
  });
}

}  // namespace pinbad
