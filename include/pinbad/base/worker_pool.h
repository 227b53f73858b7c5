#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace pinbad {

// Runs jobs that may block for long. A job never waits behind another while the system has a thread to give, so the
// caller bounds the threads by bounding its jobs. Threads run at a lower priority than the constructor's, with SIGPIPE
// blocked, and end when they have had no work for `idle_time`. Thread-safe.
class WorkerPool {
 public:
  static constexpr int kNiceIncrement = 10;

  explicit WorkerPool(std::chrono::milliseconds idle_time = std::chrono::seconds(5));
  ~WorkerPool();  // Finishes the jobs.

  // `job` must not throw. False, with the job dropped, if there is no thread at all and none can be made.
  [[nodiscard]] bool submit(std::function<void()> job);

  [[nodiscard]] std::size_t thread_count() const;

 private:
  using Threads = std::list<std::jthread>;

  void work(Threads::iterator self, std::function<void()> job, const std::stop_token& stop);

  const std::chrono::milliseconds idle_time_;
  const int nice_;

  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable_any job_added_;
  std::condition_variable thread_ended_;
  std::deque<std::function<void()>> jobs_;  // For threads that are idle, or that will be.
  Threads threads_;
  std::jthread last_ended_;  // Each thread that ends joins the one before it.
  std::size_t idle_ = 0;
};

}  // namespace pinbad
