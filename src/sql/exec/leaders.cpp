#include "sql/exec/leaders.h"

#include <algorithm>
#include <utility>

#include <boost/sort/pdqsort/pdqsort.hpp>

namespace pinbad::sql {

Leaders::Leaders(Context& context, std::vector<SortKey> order, double count, bool keeps_ties)
    : context_(context),
      order_(std::move(order)),
      sign_(!order_.empty() && order_[0].descending ? -1 : 1),
      count_(count),
      keeps_ties_(keeps_ties),
      keys_(order_.size(), &context),
      holders_(&context),
      heaps_(&context),
      bars_(&context) {}

void Leaders::set_partition_count(std::size_t count) {
  heaps_.resize(count);
  bars_.resize(count, NAN);
}

[[gnu::flatten]] std::optional<std::uint32_t> Leaders::admit(std::size_t partition, std::span<const Value> key) {
  constexpr double kUsualCountMax = 8;
  std::pmr::vector<Entry>& heap = heaps_[partition];
  const auto is_full = [&] { return !heap.empty() && static_cast<double>(heap.size()) >= count_; };
  const auto before = [this](const Entry& a, const Entry& b) {
    if (std::islessgreater(a.estimate, b.estimate)) return a.estimate < b.estimate;
    const int order = compare_rows(keys_[a.place], keys_[b.place], order_);
    return order != 0 ? order < 0 : holders_[a.place].arrival < holders_[b.place].arrival;
  };
  if (misses_bar(partition, key)) return std::nullopt;
  Entry entry{estimate_of(key), static_cast<std::uint32_t>(holders_.size())};
  const bool is_sure = !is_full() || entry.estimate < heap.front().estimate;
  const int order = is_sure ? -1 : compare_rows(key, keys_[heap.front().place], order_);
  if (order > 0 || (order == 0 && !keeps_ties_)) return std::nullopt;
  if (order < 0 && is_full()) {
    std::ranges::pop_heap(heap, before);
    // With ties, the row that is pushed out may still equal the last one.
    if (!keeps_ties_) entry.place = heap.back().place;
    heap.pop_back();
  }
  keys_.set(entry.place, key);
  if (entry.place == holders_.size()) holders_.emplace_back();
  holders_[entry.place] = {admitted_++, partition};
  if (order == 0) return entry.place;

  if (heap.empty()) heap.reserve(static_cast<std::size_t>(std::clamp(count_, 1.0, kUsualCountMax)));
  heap.push_back(entry);
  std::ranges::push_heap(heap, before);
  if (is_full()) bars_[partition] = heap.front().estimate;
  return entry.place;
}

std::pmr::vector<std::uint32_t> Leaders::places() const {
  std::pmr::vector<std::uint32_t> places(&context_);
  for (std::uint32_t place = 0; place < holders_.size(); ++place) {
    context_.tick();
    if (!misses_bar(holders_[place].partition, keys_[place])) places.push_back(place);
  }
  boost::sort::pdqsort_branchless(places.begin(), places.end(), [this](std::uint32_t a, std::uint32_t b) {
    context_.tick();
    return holders_[a].arrival < holders_[b].arrival;
  });
  return places;
}

}  // namespace pinbad::sql
