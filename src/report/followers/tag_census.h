#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "pinbad/report/reading.h"
#include "report/input/batch.h"
#include "report/input/ref_memo.h"

namespace pinbad::report {

// Which tag names arrive, and with how many values. A name stays for good, unless it has been unused for a window and
// its place is needed. The caps hold it to a few megabytes. Not thread-safe.
class TagCensus {
 public:
  // Of timer tags, and of request tags. Further ones count as kOtherKey.
  static constexpr std::size_t kNamesMax = 4096;
  static constexpr std::size_t kValuesMax = 1000;  // For each name.

  void add(Batch& batch);
  void expire_before(Instant cutoff);
  void clear();  // Ids are still never reused.

  [[nodiscard]] std::vector<SeenTag> list() const;

 private:
  struct Name {
    SeenTag seen;
    Instant last_seen;
    std::optional<Instant> uncounted_at;               // When a value last found no room.
    absl::flat_hash_map<std::size_t, Instant> values;  // When each hash was last seen.
  };

  // The timer tags, or the request tags.
  struct Kind {
    bool of_timer = false;
    std::int64_t next_id = 0;
    absl::node_hash_map<std::string, Name> names;
    // For the block being read:
    std::vector<Name*> met;
    RefMemo index_of_name;  // In `met`.
    RefMemo last_name_of_value;
  };

  void count(Kind& kind, pool::Heap heap, std::span<const pool::Tag> tags, Moment now);
  [[nodiscard]] static Name& find_name(Kind& kind, std::string_view text, Moment now);
  void count_value(Name& name, std::string_view value, Instant now);

  std::array<Kind, 2> kinds_{Kind{.of_timer = false}, Kind{.of_timer = true}};
  RefMemo counted_timer_tags_;  // For the block being read.
  std::size_t value_count_ = 0;
  Instant cutoff_ = Instant::min();
};

}  // namespace pinbad::report
