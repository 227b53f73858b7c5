#pragma once

#include <memory>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "pinbad/report/reading.h"
#include "report/input/batch.h"
#include "report/store/slices.h"

namespace pinbad::report {

// Copies of each script's slowest requests in a sliding window. Besides those it keeps the ones that will take their
// place: a request is let go only when enough slower ones will outlast it. Not thread-safe.
class SlowRequests {
 public:
  // Scripts beyond this many, or beyond half of the memory, compete for one set of places.
  static constexpr std::size_t kScriptsMax = 10'000;

  // Takes at most a sixteenth of `accounts.owner`.
  SlowRequests(InternTable& texts, Duration window, std::size_t per_script, Accounts accounts);

  void add(Batch& batch);
  void expire_before(Instant cutoff);

  [[nodiscard]] SlowRequestList list() const;
  [[nodiscard]] std::size_t bytes() const { return memory_.used(); }

 private:
  struct Entry {
    Instant slice;
    std::uint64_t time;
    Owned<SlowRequest> copy;
    // Where the request is until the end of the batch. Only those that are still here by then are copied.
    const pool::Block* block = nullptr;
    std::uint32_t row = 0;
  };
  struct Script {
    Instant full_slice = Instant::min();  // Its places are taken, by requests of `time_to_beat` or more.
    std::uint64_t time_to_beat = 0;
    bool changed = false;
    std::vector<Entry> entries;  // By slice, oldest first.
  };

  [[nodiscard]] std::pair<const TextId, Script>& place_of(TextId name);
  void offer(Script& script, Entry entry);
  void prune_and_copy(Script& script);
  [[nodiscard]] bool copy(Entry& entry);

  InternTable& texts_;
  const WindowGrid grid_;
  const std::size_t per_script_;
  MemoryBudget memory_;
  MemoryBudget* const held_;
  MemoryLease scripts_lease_{memory_};
  absl::flat_hash_map<TextId, Script> scripts_;  // Holds a reference to each text.
  Instant newest_slice_ = Instant::min();
  Instant cutoff_ = Instant::min();
  std::vector<std::uint64_t> slowest_;
  pool::RequestCopy::Scratch scratch_;
};

}  // namespace pinbad::report
