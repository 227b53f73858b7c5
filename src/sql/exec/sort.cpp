#include "sql/exec/sort.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace pinbad::sql {

void sort_rows(Context& context, const MemoryRows& rows, std::span<const SortKey> keys,
               std::pmr::vector<std::uint32_t>& order, std::uint64_t count) {
  const auto compare_by = [&](std::span<const SortKey> by, std::uint32_t a, std::uint32_t b) {
    context.tick();
    for (const SortKey& key : by) context.tick_for(rows[a][key.column]);
    return compare_rows(rows[a], rows[b], by);
  };
  const auto before = [&](std::uint32_t a, std::uint32_t b) {
    const int difference = compare_by(keys, a, b);
    return difference != 0 ? difference < 0 : a < b;
  };
  const auto starts_before = [&](std::uint32_t a, std::uint32_t b) { return compare_by(keys.first(1), a, b) < 0; };
  // Timelines and raw rows come by time, which most queries of them sort by first. Only its ties are then to be sorted.
  const bool has_runs = context.takes_shortcuts() && !keys.empty() && std::ranges::is_sorted(order, starts_before);
  const auto last = order.begin() + static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(count, order.size()));
  for (auto run = order.begin(), end = run; run < last; run = end) {
    end = has_runs ? std::find_if(run + 1, order.end(), std::bind_front(starts_before, *run)) : order.end();
    if (context.takes_shortcuts() && std::is_sorted(run, end, before)) continue;
    std::nth_element(run, std::min(last, end), end, before);
    std::sort(run, std::min(last, end), before);
  }
  order.erase(last, order.end());
}

std::pmr::vector<std::uint32_t> sorted_order(Context& context, const MemoryRows& rows, std::span<const SortKey> keys,
                                             std::uint64_t count) {
  std::pmr::vector<std::uint32_t> order(rows.size(), &context);
  std::iota(order.begin(), order.end(), 0);
  sort_rows(context, rows, keys, order, count);
  return order;
}

}  // namespace pinbad::sql
