#include "sql/exec/sort.h"

#include <algorithm>
#include <numeric>

namespace pinbad::sql {

void sort_rows(Context& context, const MemoryRows& rows, std::span<const SortKey> keys,
               std::pmr::vector<std::uint32_t>& order, std::uint64_t count) {
  const auto before = [&](std::uint32_t a, std::uint32_t b) {
    context.tick();
    for (const SortKey& key : keys) context.tick_for(rows[a][key.column]);
    const int difference = compare_rows(rows[a], rows[b], keys);
    return difference != 0 ? difference < 0 : a < b;
  };
  // Timelines and raw rows come by time, which is what most queries of them sort by.
  const bool is_sorted = context.takes_shortcuts() && std::ranges::is_sorted(order, before);
  count = std::min<std::uint64_t>(count, order.size());
  if (!is_sorted) std::ranges::nth_element(order, order.begin() + static_cast<std::ptrdiff_t>(count), before);
  order.resize(count);
  if (!is_sorted) std::ranges::sort(order, before);
}

std::pmr::vector<std::uint32_t> sorted_order(Context& context, const MemoryRows& rows, std::span<const SortKey> keys,
                                             std::uint64_t count) {
  std::pmr::vector<std::uint32_t> order(rows.size(), &context);
  std::iota(order.begin(), order.end(), 0);
  sort_rows(context, rows, keys, order, count);
  return order;
}

}  // namespace pinbad::sql
