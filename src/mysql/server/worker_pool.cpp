#include "mysql/server/worker_pool.h"

#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "pinbad/base/memory.h"

namespace pinbad::mysql {
namespace {

void set_up_thread(int nice) {
  pthread_setname_np(pthread_self(), "sql-query");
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
  stopping_ = true;
  job_added_.notify_all();
  thread_ended_.wait(lock, [this] { return threads_.empty(); });
  lock.unlock();
  if (last_ended_.joinable()) last_ended_.join();
}

bool WorkerPool::submit(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    grow_if_needed();
    if (threads_.empty()) {
      jobs_.pop_back();
      return false;
    }
  }
  job_added_.notify_one();
  return true;
}

std::size_t WorkerPool::thread_count() const {
  const std::scoped_lock lock(mutex_);
  return threads_.size();
}

// One thread starts at a time, and starts the next if jobs still wait. So a burst of short jobs needs few threads.
void WorkerPool::grow_if_needed() {
  if (starting_ || jobs_.size() <= idle_) return;
  const auto slot = threads_.emplace(threads_.end());
  try {
    *slot = std::thread(&WorkerPool::work, this, slot);
    starting_ = true;
  } catch (const std::system_error&) {
    threads_.erase(slot);
  }
}

void WorkerPool::work(Threads::iterator self) {
  set_up_thread(nice_);
  std::unique_lock lock(mutex_);
  starting_ = false;
  while (true) {
    ++idle_;
    job_added_.wait_for(lock, idle_time_, [this] { return stopping_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) break;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    grow_if_needed();
    lock.unlock();
    job();
    lock.lock();
  }
  std::thread previous = std::exchange(last_ended_, std::move(*self));
  threads_.erase(self);
  const bool gone_idle = threads_.empty() && !stopping_;
  thread_ended_.notify_all();
  lock.unlock();
  if (previous.joinable()) previous.join();
  if (gone_idle) return_free_memory();
}

}  // namespace pinbad::mysql
