#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pinbad/base/id_index.h"
#include "pinbad/sql/memory_rows.h"
#include "sql/context/context.h"
#include "sql/expr/result_cache.h"
#include "sql/values/collation.h"

namespace pinbad::sql {

// Numbers distinct rows in the order that they first come, and keeps a copy of each. NULL equals NULL here.
// The values in one position must all be of one type, or NULL. Serves GROUP BY, DISTINCT, IN, joins and caches.
class KeyTable {
 public:
  struct Place {
    std::size_t index;
    bool is_new;
  };

  // Takes a collation for each position.
  KeyTable(Context& context, std::vector<Collation> collations);

  // A caller that knows the number of a text at key[0] may give it.
  [[gnu::always_inline]] Place insert(std::span<const Value> key, std::uint32_t number = kNoId) {
    if (!by_text_ || !key[0].has_bytes()) return insert_by_hash(key);
    const std::size_t size_before = size();
    const std::size_t index =
        by_text_->get(key[0].text(), number, [&] { return static_cast<std::uint32_t>(insert_by_hash(key).index); });
    return {index, index == size_before};
  }
  [[nodiscard]] std::optional<std::size_t> find(std::span<const Value> key) const;
  void clear();

  [[nodiscard]] const MemoryRows& keys() const { return keys_; }
  [[nodiscard]] std::size_t size() const { return keys_.size(); }

 private:
  Place insert_by_hash(std::span<const Value> key);
  [[nodiscard]] std::uint32_t hash_of(std::span<const Value> key) const;
  [[nodiscard]] std::uint32_t find(std::span<const Value> key, std::uint32_t hash) const;

  Context& context_;
  std::vector<Collation> collations_;
  MemoryRows keys_;
  IdIndex index_;
  std::size_t repeats_ = 0;
  std::optional<TextCache<std::uint32_t>> by_text_;  // For keys that are one text, once they have proved to repeat.
};

}  // namespace pinbad::sql
