#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "pinbad/sql/session.h"
#include "sql/context/context.h"

namespace pinbad::sql {

// A row of SHOW PROCESSLIST.
struct Activity {
  Identity identity;
  std::string database;
  std::string statement;  // Its start; empty while the session is idle.
  Instant since;
};

// The sessions of an engine, as others see them. Thread-safe.
class ProcessList {
 public:
  // A session's place in the list, for as long as it lives.
  class Entry {
   public:
    Entry(ProcessList& list, Identity identity, std::function<void()> disconnect);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    void begin_statement(std::string_view text, Duration time_limit);
    void end_statement(const std::string& database);
    void close();

    StopSignal stop;

   private:
    friend class ProcessList;

    ProcessList& list_;
    std::list<Entry*>::iterator place_;
    std::function<void()> disconnect_;
    Activity activity_;    // Guarded by the list's mutex.
    bool closed_ = false;  // Likewise. Every later statement is killed too.
  };

  explicit ProcessList(const Clock& clock) : clock_(clock) {}

  // An account that is no admin sees, and may kill, only its own sessions.
  [[nodiscard]] std::vector<Activity> visible_to(const Identity& viewer) const;
  void kill(const Identity& killer, std::uint64_t connection_id, bool query_only);  // Throws Error.

  [[nodiscard]] std::vector<NamedValue> status() const;

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;  // Held throughout a kill, so that its target cannot go away meanwhile.
  std::list<Entry*> entries_;
  std::int64_t questions_ = 0;
  std::int64_t slow_queries_ = 0;
};

}  // namespace pinbad::sql
