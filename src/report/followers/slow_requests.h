#pragma once

#include <memory>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "pinbad/report/builder.h"
#include "report/input/batch.h"
#include "report/store/slices.h"

namespace pinbad::report {

// Copies of each script's slowest requests in a sliding window. Besides those it keeps the ones that will take their
// place: a request is let go only when enough slower ones will outlast it. Not thread-safe.
class SlowRequests {
 public:
  // Scripts beyond this many, or beyond half of the memory, compete for one set of places.
  static constexpr std::size_t kScriptsMax = 10'000;

  SlowRequests(Dictionary& dictionary, Duration window, std::size_t per_script, std::size_t bytes_max);

  void add(Batch& batch);
  void expire_before(Instant cutoff);

  [[nodiscard]] std::vector<std::shared_ptr<const SlowRequest>> list() const;
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Entry {
    Instant slice;
    std::uint64_t time;
    std::shared_ptr<const SlowRequest> copy;
    // Until the end of the batch, when those that are still here are copied:
    const pool::Block* block = nullptr;
    std::uint32_t row = 0;
  };
  struct Script {
    Instant full_slice = Instant::min();  // Its places are taken, by requests of `time_to_beat` or more.
    std::uint64_t time_to_beat = 0;
    bool changed = false;
    std::vector<Entry> entries;  // By slice, oldest first.
  };

  [[nodiscard]] std::pair<const WordId, Script>& place_of(WordId name);
  void offer(Script& script, Entry entry);
  void settle(Script& script);
  [[nodiscard]] bool copy(Entry& entry);
  void discharge(Entry& entry);

  Dictionary& dictionary_;
  const WindowGrid grid_;
  const std::size_t per_script_;
  const std::size_t bytes_max_;
  absl::flat_hash_map<WordId, Script> scripts_;  // Holds a reference to each word.
  Instant newest_slice_ = Instant::min();
  Instant cutoff_ = Instant::min();
  std::size_t bytes_ = 0;
  std::vector<std::uint64_t> slowest_;
  pool::RequestCopy::Scratch scratch_;
};

}  // namespace pinbad::report
