#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "mysql/protocol/shared_state.h"
#include "mysql/server/listeners.h"
#include "pinbad/sql/session.h"

namespace pinbad::mysql {

// The server's own thread. It accepts clients, waits on the idle ones, keeps their deadlines and notices hang-ups. It
// never reads a packet or runs a statement: a client with something to say is lent to a worker.
class EventLoop {
 public:
  virtual ~EventLoop() = default;

  // Takes the descriptors that it needs now, so that start() has nothing left to fail on. Throws if there are none.
  [[nodiscard]] static std::unique_ptr<EventLoop> create(std::vector<Listener> listeners, SharedState& shared);

  virtual void start(sql::Engine& engine) = 0;

  // Returns when every client is gone. Requires start().
  virtual void stop() = 0;

  [[nodiscard]] virtual std::size_t worker_count() const = 0;
};

}  // namespace pinbad::mysql
