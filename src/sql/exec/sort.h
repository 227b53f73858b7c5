#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pinbad/sql/memory_rows.h"
#include "sql/context/context.h"
#include "sql/values/compare.h"

namespace pinbad::sql {

struct SortKey {
  std::size_t column;
  Collation collation = Collation::general;
  bool descending = false;
};

[[nodiscard]] inline int compare_rows(std::span<const Value> a, std::span<const Value> b,
                                      std::span<const SortKey> keys) {
  for (const SortKey& key : keys) {
    const int order = compare(a[key.column], b[key.column], key.collation);
    if (order != 0) return key.descending ? -order : order;
  }
  return 0;
}

// The positions of the first `count` rows in sorted order. Equal rows keep their order.
[[nodiscard]] std::pmr::vector<std::uint32_t> sorted_order(Context& context, const MemoryRows& rows,
                                                           std::span<const SortKey> keys,
                                                           std::uint64_t count = UINT64_MAX);

}  // namespace pinbad::sql
