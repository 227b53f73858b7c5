#include "report/task_runner.h"

#include "pinbad/base/thread.h"

namespace pinbad::report {

TaskRunner::TaskRunner(std::size_t helper_count) {
  while (helpers_.size() < helper_count) {
    helpers_.push_back(start_thread("builder-helper", [this](const std::stop_token& stop) { help(stop); }));
  }
}

void TaskRunner::run_some(Tasks& tasks) {
  std::unique_lock lock(mutex_);
  if (tasks.wants_help) {
    tasks_ = &tasks;
    has_tasks_.notify_all();
  }
  do {
    run_next(tasks, lock);
  } while (can_start(tasks));
  tasks_ = nullptr;
  is_idle_.wait(lock, [this] { return running_ == 0; });
}

void TaskRunner::help(const std::stop_token& stop) {
  const auto has_task = [this] { return tasks_ != nullptr && can_start(*tasks_); };
  for (std::unique_lock lock(mutex_); has_tasks_.wait(lock, stop, has_task);) run_next(*tasks_, lock);
}

void TaskRunner::run_next(Tasks& tasks, std::unique_lock<std::mutex>& lock) {
  const std::size_t task = tasks.begin++;
  ++running_;
  lock.unlock();
  tasks.run(task);
  lock.lock();
  if (--running_ == 0) is_idle_.notify_one();
}

}  // namespace pinbad::report
