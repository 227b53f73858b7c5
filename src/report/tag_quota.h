#pragma once

#include <cstddef>
#include <cstdint>

#include <absl/container/flat_hash_map.h>

#include "pinbad/report/pages.h"

namespace pinbad::report {

// Shares a timeline's keys among the names of tags, so that no tag crowds out the others. In each step a tag takes at
// most half of the keys that are free. Each new value also costs it a credit, which it earns back by values that come
// again: so a tag with ever-new values soon gets only a few in each step. Not thread-safe.
class TagQuota {
 public:
  explicit TagQuota(std::size_t keys_max) : keys_max_(keys_max), new_names_{.credit = credit_max()} {}

  // Whether the tag may have one more value in this step. If so, that now counts against it.
  [[nodiscard]] bool try_take(TextId name, bool is_new_value);

  // Whether the tag has room for a row of its further values.
  [[nodiscard]] bool knows(TextId name) const { return tags_.contains(name); }

  void end_step();

 private:
  struct Tag {
    std::size_t keys_in_step = 0;
    double credit = 0;
    std::uint32_t idle_steps = 0;
  };

  [[nodiscard]] double credit_max() const { return static_cast<double>(keys_max_) / 3 + 1; }

  const std::size_t keys_max_;
  absl::flat_hash_map<TextId, Tag> tags_;  // At most `keys_max_`. A name that reuses an id only inherits its credit.
  Tag new_names_;                          // Ever-new names are held back as ever-new values are.
  std::size_t keys_in_step_ = 0;
};

}  // namespace pinbad::report
