#pragma once

#include <functional>
#include <memory>
#include <string>

#include "pinbad/base/socket.h"

namespace boost::asio {
class io_context;
}

namespace pinbad {

// What came of an attempt to accept a connection.
struct Arrival {
  Descriptor socket;  // Non-blocking. Only in a shortage can it be empty.
  SocketAddress peer;
  std::string shortage;  // What the process has run out of, such as "Too many open files". Normally empty.
};

// Accepts connections on the thread that runs `io`, until it is destroyed: on that thread, or after it has ended.
//
// It keeps one descriptor spare. When there are no others, it gives that one up for the next connection, so that the
// client can be told why instead of hanging in the backlog. If even that fails, it tries again after a pause.
class Acceptor {
 public:
  Acceptor(boost::asio::io_context& io, Descriptor listening, std::function<void(Arrival)> on_arrival);

 private:
  class Loop;
  std::shared_ptr<Loop> loop_;  // Its pending waits hold it weakly.
};

// Whether this error of accept() belongs to one connection that failed while it waited. The next is then unaffected.
[[nodiscard]] bool is_failed_arrival(int error);

}  // namespace pinbad
