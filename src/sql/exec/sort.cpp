#include "sql/exec/sort.h"

#include <algorithm>
#include <numeric>

namespace pinbad::sql {

std::pmr::vector<std::uint32_t> sorted_order(Context& context, const MemoryRows& rows, std::span<const SortKey> keys,
                                             std::uint64_t count) {
  std::pmr::vector<std::uint32_t> order(rows.size(), &context);
  std::iota(order.begin(), order.end(), 0);
  const auto before = [&](std::uint32_t a, std::uint32_t b) {
    context.tick();
    for (const SortKey& key : keys) context.tick_for(rows[a][key.column]);
    const int difference = compare_rows(rows[a], rows[b], keys);
    return difference != 0 ? difference < 0 : a < b;
  };
  // Timelines and raw rows come by time, which is what most queries of them sort by.
  if (std::ranges::is_sorted(order, before)) {
    order.resize(std::min<std::uint64_t>(count, order.size()));
    return order;
  }
  if (count < order.size()) {
    std::ranges::nth_element(order, order.begin() + static_cast<std::ptrdiff_t>(count), before);
    order.resize(count);
  }
  std::ranges::sort(order, before);
  return order;
}

}  // namespace pinbad::sql
