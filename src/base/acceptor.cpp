#include "pinbad/base/acceptor.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

namespace pinbad {

namespace asio = boost::asio;

class Acceptor::Loop : public std::enable_shared_from_this<Loop> {
 public:
  Loop(asio::io_context& io, Descriptor listening, std::function<void(Arrival)> on_arrival)
      : listening_(io, listening.release()), pause_(io), on_arrival_(std::move(on_arrival)) {}

  void wait(bool must_pause) {
    if (!spare_) spare_ = Descriptor(eventfd(0, EFD_CLOEXEC));
    const auto resume = [weak = weak_from_this()](const boost::system::error_code&) {
      if (const auto loop = weak.lock()) loop->take_turn();
    };
    if (!must_pause) return listening_.async_wait(asio::posix::stream_descriptor::wait_read, resume);
    pause_.expires_after(std::chrono::milliseconds(100));
    pause_.async_wait(resume);
  }

 private:
  // One connection a turn, so that a flood of them cannot keep the thread from its other work.
  void take_turn() {
    Arrival arrival;
    int error = accept(arrival);
    if (error != 0) {
      arrival.shortage = std::generic_category().message(error);
      spare_ = Descriptor();
      error = accept(arrival);
    }
    try {
      if (arrival.socket || error != 0) on_arrival_(std::move(arrival));
    } catch (...) {
      wait(/*must_pause=*/true);
      throw;
    }
    wait(/*must_pause=*/error != 0);
  }

  // Gives errno if something is short; else 0, whether or not a connection was waiting.
  int accept(Arrival& arrival) {
    const int socket =
        accept4(listening_.native_handle(), arrival.peer.get(), &arrival.peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) return errno == EAGAIN || is_failed_arrival(errno) ? 0 : errno;
    arrival.socket = Descriptor(socket);
    return 0;
  }

  asio::posix::stream_descriptor listening_;
  asio::steady_timer pause_;
  Descriptor spare_;
  const std::function<void(Arrival)> on_arrival_;
};

Acceptor::Acceptor(asio::io_context& io, Descriptor listening, std::function<void(Arrival)> on_arrival)
    : loop_(std::make_shared<Loop>(io, std::move(listening), std::move(on_arrival))) {
  loop_->wait(/*must_pause=*/false);
}

// Linux passes on the errors that are pending on the new socket; accept(2) lists them.
bool is_failed_arrival(int error) {
  constexpr std::array kErrors{ECONNABORTED, ECONNRESET,  EHOSTDOWN,  EHOSTUNREACH, ENETDOWN, ENETUNREACH,
                               ENONET,       ENOPROTOOPT, EOPNOTSUPP, EPROTO,       ETIMEDOUT};
  return std::ranges::count(kErrors, error) > 0;
}

}  // namespace pinbad
