#include "sql/context.h"

#include <utility>

#include <fmt/core.h>

#include "sql/limits.h"
#include "sql/session/state.h"

namespace pinbad::sql {
namespace {

// Each statement has this much of its own, so that SHOW PROCESSLIST and KILL work while another has all the rest.
constexpr std::size_t kFreeBytes = 32 * kKiB;

}  // namespace

Error interruption(std::string_view reason) {
  return {ErrorCode::interrupted,
          fmt::format("Query execution was interrupted{}{}", reason.empty() ? "" : ": ", reason)};
}

Context::Context(MemoryBudget& budget, const Clock& clock, StopSignal& stop, const SessionState* session)
    : lease_(budget, session != nullptr ? kFreeBytes : 0),
      clock_(clock),
      stop_(stop),
      session_(session),
      zone_(session != nullptr ? session->variables.zone() : temporal::Zone()),
      now_(clock.wall().time_since_epoch().count()) {}

bool Context::wants_warning() {
  if (session_ != nullptr && warnings_.size() < limits::kWarnings) return true;
  ++warning_count_;
  return false;
}

void Context::warn(ErrorCode code, std::string message) {
  if (!wants_warning()) return;
  ++warning_count_;
  warnings_.push_back({code, std::move(message)});
}

void Context::charge(std::size_t bytes) {
  tick(bytes / 16);
  if (lease_.try_grow(bytes)) return;
  if (lease_.size() + bytes <= overdraft_end_) return lease_.grow(bytes);
  if (session_ == nullptr) throw Error(ErrorCode::out_of_memory, "Out of memory: the filter does not fit");
  throw Error(ErrorCode::out_of_memory,
              fmt::format("Out of memory: running statements need more than query_memory ({} bytes). Add a filter "
                          "or a LIMIT, or raise the setting",
                          lease_.budget().limit()));
}

void Context::destroy_nodes(std::size_t first, std::size_t end) {
  for (std::size_t i = first; i < end; ++i) release(nodes_[i].second);
  nodes_.erase(nodes_.begin() + std::ptrdiff_t(first), nodes_.begin() + std::ptrdiff_t(end));
  if (nodes_.size() < end - first) nodes_.shrink_to_fit();
}

void Context::limit_work(std::size_t work) {
  work_ = 0;
  work_left_ = work;
}

void Context::check_interrupt() {
  if (work_ > work_left_) throw Error(ErrorCode::timed_out, "The filter takes too long to test one value");
  work_left_ -= std::exchange(work_, 0);
  if (const char* reason = stop_.reason) throw interruption(reason);
  if (clock_.now() > stop_.deadline.load()) {
    throw Error(
        ErrorCode::timed_out,
        "Query execution was interrupted: it ran longer than query_time_max, or the session's max_execution_time");
  }
}

void* Context::do_allocate(std::size_t bytes, std::size_t alignment) {
  charge(allocated_bytes(bytes));
  return std::pmr::new_delete_resource()->allocate(bytes, alignment);
}

void Context::do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) {
  std::pmr::new_delete_resource()->deallocate(pointer, bytes, alignment);
  release(allocated_bytes(bytes));
}

}  // namespace pinbad::sql
