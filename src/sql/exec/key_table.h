#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pinbad/base/id_index.h"
#include "pinbad/sql/memory_rows.h"
#include "sql/context/context.h"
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

  Place insert(std::span<const Value> key);
  [[nodiscard]] std::optional<std::size_t> find(std::span<const Value> key) const;
  void clear();

  [[nodiscard]] const MemoryRows& keys() const { return keys_; }
  [[nodiscard]] std::size_t size() const { return keys_.size(); }

 private:
  [[nodiscard]] std::uint32_t hash_of(std::span<const Value> key) const;
  [[nodiscard]] std::uint32_t find(std::span<const Value> key, std::uint32_t hash) const;

  Context& context_;
  std::vector<Collation> collations_;
  MemoryRows keys_;
  IdIndex index_;
};

}  // namespace pinbad::sql
