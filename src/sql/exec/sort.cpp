#include "sql/exec/sort.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "sql/exec/key_table.h"

namespace pinbad::sql {
namespace {

// Each row's place among the distinct values of one key; nothing if few of those repeat.
std::pmr::vector<std::uint32_t> ranks_by(Context& context, const MemoryRows& rows, const SortKey& key) {
  KeyTable distinct(context, {key.collation});
  std::pmr::vector<std::uint32_t> ranks(&context);
  ranks.reserve(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    context.tick();
    context.tick_for(rows[row][key.column]);
    ranks.push_back(static_cast<std::uint32_t>(distinct.insert(rows[row].subspan(key.column, 1)).index));
    if (distinct.size() > rows.size() / 8) return {};
  }
  const auto sorted = sorted_order(context, distinct.keys(), std::array{SortKey{0, key.collation, key.descending}});
  std::pmr::vector<std::uint32_t> places(sorted.size(), &context);
  for (std::uint32_t place = 0; place < sorted.size(); ++place) places[sorted[place]] = place;
  for (std::uint32_t& rank : ranks) rank = places[rank];
  return ranks;
}

}  // namespace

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
  // A panel's ties are the same names at every time, so it pays to put those in order once.
  constexpr std::size_t kRankedRowsMin = 1000;
  bool wants_ranks = has_runs && keys.size() > 1 && order.size() == rows.size() && last == order.end() &&
                     rows.size() >= kRankedRowsMin && rows[order.back()][keys[1].column].type() == Type::text;
  std::pmr::vector<std::uint32_t> ranks(&context);
  const auto ranks_before = [&](std::uint32_t a, std::uint32_t b) {
    return ranks[a] != ranks[b] ? ranks[a] < ranks[b] : before(a, b);
  };
  for (auto run = order.begin(), end = run; run < last; run = end) {
    end = has_runs ? std::find_if(run + 1, order.end(), std::bind_front(starts_before, *run)) : order.end();
    if (context.takes_shortcuts() && std::is_sorted(run, end, before)) continue;
    if (std::exchange(wants_ranks, false)) ranks = ranks_by(context, rows, keys[1]);
    if (!ranks.empty()) {
      context.tick(end - run);
      std::sort(run, end, ranks_before);
      continue;
    }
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
