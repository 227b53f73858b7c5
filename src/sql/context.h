#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <string>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/sql/catalog.h"
#include "sql/values/temporal.h"

namespace pinbad::sql {

struct SessionState;

// query_memory. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::size_t bytes) : total_(bytes) {}

  [[nodiscard]] bool try_take(std::size_t bytes);
  void take(std::size_t bytes);  // Throws Error, and then takes nothing.
  void give_back(std::size_t bytes) { used_ -= bytes; }
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  std::size_t total_;
  std::atomic<std::size_t> used_ = 0;
};

// The reasons for a running statement to stop. Thread-safe.
struct StopSignal {
  std::atomic<bool> killed = false;
  std::atomic<Instant> deadline = Instant::max();
};

struct Warning {
  ErrorCode code;
  std::string message;
  bool is_error = false;
};

// A part of a bound statement. Parts point at each other freely, since their Context owns them all.
class Node {
 public:
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;
};

// One execution of one statement: its memory, time, warnings and bound parts. Used by one thread.
// As a memory resource it throws Error when query_memory is used up; whatever grows with the data allocates from it.
class Context final : public StatementContext, public std::pmr::memory_resource {
 public:
  // Without a session, times are in UTC and session() must not be called.
  Context(MemoryBudget& budget, const Clock& clock, const StopSignal& stop, const SessionState* session);
  ~Context() override;

  void warn(ErrorCode code, std::string message) override;
  void charge(std::size_t bytes) override;
  void check_interrupt() override;

  // To be called for each row, or like amount of work. Reads the clock only now and then.
  void tick(std::size_t work = 1) {
    constexpr std::size_t kWorkPerCheck = 4096;
    work_ += work;
    if (work_ >= kWorkPerCheck) check_interrupt();
  }
  // Counts the work of going through a value, which only matters if it is long.
  void tick_for(const Value& value) {
    if (value.has_bytes()) tick(value.text().size() / 64);
  }

  template <typename T, typename... Args>
  T* make(Args&&... args) {
    charge(2 * sizeof(T));  // With an allowance for its small lists.
    return static_cast<T*>(nodes_.emplace_back(std::make_unique<T>(std::forward<Args>(args)...)).get());
  }

  [[nodiscard]] const SessionState& session() const { return *session_; }
  [[nodiscard]] const temporal::Zone& zone() const { return zone_; }
  [[nodiscard]] std::int64_t now() const { return now_; }  // When the statement began, in microseconds of Unix time.
  [[nodiscard]] const Clock& clock() const { return clock_; }

  // For a warning that every row may give: whether it is worth wording. If not, it has been counted.
  [[nodiscard]] bool wants_warning();
  [[nodiscard]] std::size_t warning_count() const { return warning_count_; }
  [[nodiscard]] std::vector<Warning> take_warnings() { return std::move(warnings_); }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  MemoryBudget& budget_;
  const Clock& clock_;
  const StopSignal& stop_;
  const SessionState* session_;
  temporal::Zone zone_;
  std::int64_t now_;
  std::size_t used_ = 0;
  std::size_t taken_ = 0;  // From the budget.
  std::size_t work_ = 0;
  std::size_t warning_count_ = 0;
  std::vector<Warning> warnings_;
  std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace pinbad::sql
