#include "sql/context.h"

#include <fmt/core.h>

#include "sql/limits.h"
#include "sql/session/state.h"

namespace pinbad::sql {
namespace {

// Each statement has this much of its own, so that SHOW PROCESSLIST and KILL work while another has all the rest.
constexpr std::size_t kFreeBytes = std::size_t{32} << 10U;
// The shared counter is touched once for this many bytes.
constexpr std::size_t kStepBytes = std::size_t{16} << 10U;
constexpr std::size_t kAllocationOverhead = 16;

}  // namespace

bool MemoryBudget::try_take(std::size_t bytes) {
  std::size_t used = used_;
  do {
    if (bytes > total_ - used) return false;
  } while (!used_.compare_exchange_weak(used, used + bytes));
  return true;
}

void MemoryBudget::take(std::size_t bytes) {
  if (try_take(bytes)) return;
  throw Error(ErrorCode::out_of_memory,
              fmt::format("Out of memory: running statements need more than query_memory ({} bytes). Add a filter "
                          "or a LIMIT, or raise the setting",
                          total_));
}

Context::Context(MemoryBudget& budget, const Clock& clock, const StopSignal& stop, const SessionState* session)
    : budget_(budget),
      clock_(clock),
      stop_(stop),
      session_(session),
      zone_(session != nullptr ? session->variables.zone() : temporal::Zone()),
      now_(clock.wall().time_since_epoch().count()) {}

Context::~Context() {
  nodes_.clear();
  budget_.give_back(taken_);
}

bool Context::wants_warning() {
  if (warnings_.size() < limits::kWarnings) return true;
  ++warning_count_;
  return false;
}

void Context::warn(ErrorCode code, std::string message) {
  if (!wants_warning()) return;
  ++warning_count_;
  warnings_.push_back({code, std::move(message)});
}

void Context::charge(std::size_t bytes) {
  if (bytes > kFreeBytes + taken_ - used_) {
    check_interrupt();
    const std::size_t more = std::max(bytes - (kFreeBytes + taken_ - used_), kStepBytes);
    budget_.take(more);
    taken_ += more;
  }
  used_ += bytes;
}

void Context::check_interrupt() {
  work_ = 0;
  if (stop_.killed) throw Error(ErrorCode::interrupted, "Query execution was interrupted");
  if (clock_.now() > stop_.deadline.load()) {
    throw Error(
        ErrorCode::timed_out,
        "Query execution was interrupted: it ran longer than query_time_max, or the session's max_execution_time");
  }
}

void* Context::do_allocate(std::size_t bytes, std::size_t alignment) {
  charge(bytes + kAllocationOverhead);
  return std::pmr::new_delete_resource()->allocate(bytes, alignment);
}

void Context::do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) {
  std::pmr::new_delete_resource()->deallocate(pointer, bytes, alignment);
  used_ -= bytes + kAllocationOverhead;
  if (taken_ <= used_ + kStepBytes) return;
  budget_.give_back(taken_ - used_);
  taken_ = used_;
}

}  // namespace pinbad::sql
