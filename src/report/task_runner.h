#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace pinbad::report {

// Runs numbered tasks on the caller's thread and on helper threads, starting them in order. One thread calls it.
class TaskRunner {
 public:
  struct Tasks {
    std::size_t begin = 0;  // Those from `begin` to `end` have not started.
    std::size_t end = 0;
    bool wants_help = false;
    std::function<void(std::size_t task)> run;
    // Whether the task may start while `running` others have not ended. One thread at a time asks.
    std::function<bool(std::size_t task, std::size_t running)> may_start;
  };

  explicit TaskRunner(std::size_t helper_count);

  // Runs the first task, which must exist, and others for as long as they may start. Returns when none is running.
  void run_some(Tasks& tasks);

 private:
  void help(const std::stop_token& stop);
  [[nodiscard]] bool can_start(const Tasks& tasks) const {
    return tasks.begin < tasks.end && tasks.may_start(tasks.begin, running_);
  }
  void run_next(Tasks& tasks, std::unique_lock<std::mutex>& lock);  // Unlocks meanwhile.

  std::mutex mutex_;  // Guards these two, and the range of `tasks_`.
  Tasks* tasks_ = nullptr;
  std::size_t running_ = 0;
  std::condition_variable_any has_tasks_;
  std::condition_variable is_idle_;
  std::vector<std::jthread> helpers_;  // Last, so that they are joined first.
};

}  // namespace pinbad::report
