#include "mysql/server/event_loop.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <list>
#include <map>
#include <system_error>
#include <thread>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/format.h>

#include "mysql/server/client.h"
#include "mysql/server/worker_pool.h"
#include "pinbad/base/socket.h"

namespace pinbad::mysql {
namespace {

namespace asio = boost::asio;
using Watch = asio::posix::stream_descriptor;
using ErrorCode = boost::system::error_code;
using namespace std::chrono_literals;

constexpr std::size_t kAcceptsPerTurn = 64;
constexpr auto kAcceptRetry = 100ms;
constexpr std::size_t kPlacesForSystemRoot = 4;  // Beyond max_connections.
constexpr auto kLoginGrace = 1s;                 // After this, one that has not logged in may lose its place.

// An interrupt misses a statement that is just starting, so it is repeated. The first is late by as much, which lets a
// client that closes its sending side still have a quick answer.
constexpr auto kCancelInterval = 20ms;

void turn_away(const Descriptor& socket, const std::string& reason) {
  const std::string frame = refusal_frame({sql::ErrorCode::too_many_connections, reason});
  send(socket.get(), frame.data(), frame.size(), MSG_NOSIGNAL);
}

class AsioLoop final : public EventLoop {
 public:
  AsioLoop(std::vector<Listener> listeners, SharedState& shared) : shared_(shared) {
    const int hangups = epoll_create1(EPOLL_CLOEXEC);
    if (hangups < 0) throw std::system_error(errno, std::generic_category(), "epoll_create1");
    hangups_.assign(hangups);
    for (Listener& listener : listeners) doors_.emplace_back(io_, listener.socket.release());
    take_spare_descriptor();
  }

  void start(sql::Engine& engine) override {
    engine_ = &engine;
    for (Door& door : doors_) await_clients(door);
    await_hangups();
    thread_ = std::thread([this] { run(); });
  }

  void stop() override {
    asio::post(io_, [this] { close_all(); });
    thread_.join();
  }

  [[nodiscard]] std::size_t worker_count() const override { return workers_.thread_count(); }

 private:
  using Id = std::uint32_t;

  struct Door {
    Door(asio::io_context& io, int fd) : watch(io, fd), retry(io) {}

    Watch watch;
    asio::steady_timer retry;
  };

  // Handlers name a seat by its id, since it may be gone when they run.
  struct Seat {
    Seat(asio::io_context& io, std::unique_ptr<Client> owned)
        : client(std::move(owned)), readable(io), deadline(io), canceller(io) {}
    ~Seat() { stop_watching(); }

    // Asio would wake for every packet on a descriptor that it knows, so it knows this one only while it is idle.
    void stop_watching() {
      if (readable.is_open()) readable.release();
    }

    std::unique_ptr<Client> client;
    Watch readable;
    asio::steady_timer deadline;
    asio::steady_timer canceller;
    SocketClock::time_point arrival = SocketClock::now();
    bool lent = false;  // To a worker.
  };

  void run() {
    pthread_setname_np(pthread_self(), "sql-listen");
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        shared_.complain(Nuisance::internal_error, fmt::format("Cannot serve an SQL client: {}", error.what()));
      }
    }
  }

  void await_clients(Door& door) {
    door.watch.async_wait(Watch::wait_read, [this, &door](const ErrorCode&) { accept_clients(door); });
  }

  void accept_clients(Door& door) {
    if (closing_) return;
    std::vector<Accepted> arrivals;
    int error = 0;
    for (std::size_t turn = 0; error == 0 && turn < kAcceptsPerTurn; ++turn) {
      auto accepted = accept_client(door.watch.native_handle());
      if (accepted) {
        arrivals.push_back(std::move(*accepted));
      } else if (!is_failed_arrival(accepted.error())) {
        error = accepted.error();
      }
    }
    if (error == 0 || error == EAGAIN || turn_away_without_descriptors(door, error)) {
      await_clients(door);
    } else {
      door.retry.expires_after(kAcceptRetry);
      door.retry.async_wait([this, &door](const ErrorCode&) { accept_clients(door); });
    }
    for (Accepted& arrival : arrivals) admit(std::move(arrival));
  }

  // Gives up the spare descriptor for a moment, so that the client hears why instead of hanging in the backlog.
  // False if even that fails.
  bool turn_away_without_descriptors(Door& door, int error) {
    ++shared_.counters().accept_errors;
    const std::string cause = std::generic_category().message(error);
    shared_.complain(Nuisance::connection_limit, "Cannot accept an SQL connection: " + cause);
    spare_ = Descriptor();
    bool drained = false;
    if (const auto accepted = accept_client(door.watch.native_handle()); accepted || accepted.error() == EAGAIN) {
      if (accepted) turn_away(accepted->socket, "Too many connections: " + cause);
      drained = true;
    }
    take_spare_descriptor();
    return drained;
  }

  void take_spare_descriptor() { spare_ = Descriptor(eventfd(0, EFD_CLOEXEC)); }

  void admit(Accepted arrival) {
    Counters& counters = shared_.counters();
    ++counters.connections;
    const std::size_t limit = shared_.limits().max_connections;
    const std::size_t places = limit + (arrival.peer.origin == Origin::system_root ? kPlacesForSystemRoot : 0);
    if (seats_.size() >= places && !unseat_stranger()) {
      ++counters.refused_connections;
      const std::string reason = fmt::format("Too many connections (max_connections is {})", limit);
      shared_.complain(Nuisance::connection_limit, fmt::format("Refused {}: {}", arrival.peer.name(), reason));
      turn_away(arrival.socket, reason);
      return;
    }

    do {
      ++last_id_;
    } while (last_id_ == 0 || seats_.contains(last_id_));
    arrival.peer.connection_id = last_id_;
    epoll_event event{.events = EPOLLRDHUP | EPOLLONESHOT, .data = {.u32 = last_id_}};
    epoll_ctl(hangups_.native_handle(), EPOLL_CTL_ADD, arrival.socket.get(), &event);
    auto client =
        std::make_unique<Client>(std::move(arrival.socket), std::move(arrival.peer), shared_, *engine_, lingering_);
    seats_.try_emplace(last_id_, io_, std::move(client));
    counters.max_used_connections = std::max(counters.max_used_connections.load(), std::ssize(seats_));
    lend(last_id_);
  }

  // Keeps those who connect and never log in from shutting out those who would.
  bool unseat_stranger() {
    const auto cutoff = SocketClock::now() - kLoginGrace;
    const auto found = std::ranges::find_if(seats_, [&](const auto& entry) {
      return !entry.second.lent && !entry.second.client->has_logged_in() && entry.second.arrival < cutoff;
    });
    if (found == seats_.end()) return false;
    seats_.erase(found);
    return true;
  }

  Seat* find(Id id) {
    const auto found = seats_.find(id);
    return found == seats_.end() ? nullptr : &found->second;
  }

  void lend(Id id) {
    Seat* seat = find(id);
    if (seat == nullptr) return;
    seat->stop_watching();
    seat->deadline.cancel();
    seat->lent = workers_.submit([this, id, client = seat->client.get()] {
      const bool open = client->serve();
      asio::post(io_, [this, id, open] { take_back(id, open); });
    });
    if (!seat->lent) {
      shared_.complain(Nuisance::internal_error, "Closed an SQL connection: the system will not start a thread for it");
      seats_.erase(id);
    }
  }

  void take_back(Id id, bool open) {
    Seat& seat = seats_.at(id);
    seat.lent = false;
    ErrorCode error;
    if (!open || closing_ || seat.readable.assign(seat.client->fd(), error)) {
      seats_.erase(id);
      return;
    }
    seat.readable.async_wait(Watch::wait_read, [this, id](const ErrorCode& aborted) {
      if (!aborted) lend(id);
    });
    seat.deadline.expires_at(seat.client->deadline());
    seat.deadline.async_wait([this, id](const ErrorCode& aborted) {
      if (!aborted) time_out(id);
    });
  }

  void time_out(Id id) {
    const Seat* seat = find(id);
    if (seat == nullptr || seat->lent || SocketClock::now() < seat->client->deadline()) return;
    ++shared_.counters().timeouts;
    seats_.erase(id);
  }

  // Asio cannot wait for a hang-up apart from data, so an epoll set of our own gathers those.
  void await_hangups() {
    hangups_.async_wait(Watch::wait_read, [this](const ErrorCode&) {
      if (closing_) return;
      std::array<epoll_event, 64> events{};
      const int count = epoll_wait(hangups_.native_handle(), events.data(), events.size(), 0);
      await_hangups();
      for (int i = 0; i < count; ++i) keep_cancelling(events[i].data.u32);
    });
  }

  void keep_cancelling(Id id) {
    Seat* seat = find(id);
    if (seat == nullptr) return;
    seat->canceller.expires_after(kCancelInterval);
    seat->canceller.async_wait([this, id](const ErrorCode& aborted) {
      Seat* still_there = aborted ? nullptr : find(id);
      if (still_there == nullptr) return;
      still_there->client->cancel();
      keep_cancelling(id);
    });
  }

  // The cancellers keep the loop running until the last worker has given its client back.
  void close_all() {
    closing_ = true;
    for (Door& door : doors_) {
      door.watch.close();
      door.retry.cancel();
    }
    hangups_.close();
    std::erase_if(seats_, [](const auto& entry) { return !entry.second.lent; });
    for (auto& [id, seat] : seats_) {
      seat.client->disconnect();
      seat.client->cancel();
      keep_cancelling(id);
    }
  }

  SharedState& shared_;
  sql::Engine* engine_ = nullptr;
  asio::io_context io_{1};
  std::atomic<int> lingering_ = 0;

  // Only the loop's thread touches these once it has started.
  std::list<Door> doors_;
  Watch hangups_{io_};
  Descriptor spare_;
  std::map<Id, Seat> seats_;
  Id last_id_ = 0;
  bool closing_ = false;

  WorkerPool workers_;  // After io_, to which its threads post.
  std::thread thread_;
};

}  // namespace

std::unique_ptr<EventLoop> EventLoop::create(std::vector<Listener> listeners, SharedState& shared) {
  return std::make_unique<AsioLoop>(std::move(listeners), shared);
}

}  // namespace pinbad::mysql
