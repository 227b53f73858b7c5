#include "pinbad/base/worker_pool.h"

#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "pinbad/base/memory.h"
#include "pinbad/base/thread.h"

namespace pinbad {
namespace {

void set_up_thread(int nice) {
  setpriority(PRIO_PROCESS, 0, nice);  // On Linux this is the calling thread's alone.
  // OpenSSL writes to sockets without MSG_NOSIGNAL.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

WorkerPool::WorkerPool(std::chrono::milliseconds idle_time)
    : idle_time_(idle_time), nice_(getpriority(PRIO_PROCESS, 0) + kNiceIncrement) {}

WorkerPool::~WorkerPool() {
  std::unique_lock lock(mutex_);
  for (std::jthread& thread : threads_) thread.request_stop();
  thread_ended_.wait(lock, [this] { return threads_.empty(); });
}

// The caller starts each new thread, and hands it its first job. If workers started one another, each would first wait
// its turn behind all the busy ones, and the last job of a burst would wait for all those turns.
bool WorkerPool::submit(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  if (jobs_.size() >= idle_) {
    const auto self = threads_.emplace(threads_.end());
    try {
      *self = start_thread("sql-query", [this, self, job](const std::stop_token& stop) { work(self, job, stop); });
      return true;
    } catch (const std::system_error&) {
      threads_.erase(self);
    }
  }
  if (threads_.empty()) return false;
  jobs_.push_back(std::move(job));
  job_added_.notify_one();
  return true;
}

std::size_t WorkerPool::thread_count() const {
  const std::scoped_lock lock(mutex_);
  return threads_.size();
}

void WorkerPool::work(Threads::iterator self, std::function<void()> job, const std::stop_token& stop) {
  set_up_thread(nice_);
  std::unique_lock lock(mutex_, std::defer_lock);
  while (true) {
    job();
    lock.lock();
    ++idle_;
    job_added_.wait_for(lock, stop, idle_time_, [this] { return !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) break;
    job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
  }
  const std::jthread previous = std::exchange(last_ended_, std::move(*self));
  threads_.erase(self);
  const bool gone_idle = threads_.empty() && !stop.stop_requested();
  thread_ended_.notify_all();
  lock.unlock();
  if (gone_idle) return_free_memory();
}

}  // namespace pinbad
