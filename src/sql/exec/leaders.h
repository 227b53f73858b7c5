#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sql/exec/sort.h"

namespace pinbad::sql {

// Tells, as rows come, which of them may still be among the first `count` of their partitions. It gives each of those a
// *place*, from 0, at which its caller is to keep the row. A place passes on to the row that pushes its holder out.
class Leaders {
 public:
  // With `keeps_ties`, rows that sort equal to the last of those `count` are wanted too. Otherwise the earlier of two
  // equal rows wins.
  Leaders(Context& context, std::vector<SortKey> order, double count, bool keeps_ties);

  // Partitions are numbered from 0, and must be announced before they are used.
  void set_partition_count(std::size_t count);

  // Takes a row's keys of the order. Gives its place, unless it is not wanted.
  [[nodiscard]] std::optional<std::uint32_t> admit(std::size_t partition, std::span<const Value> key);

  // Whether admit() is sure to refuse the row. That holds for most, and needs no look at a heap.
  [[nodiscard]] bool misses_bar(std::size_t partition, std::span<const Value> key) const {
    return estimate_of(key) > bars_[partition];
  }
  [[gnu::always_inline]] void prefetch(std::size_t partition) const { __builtin_prefetch(heaps_[partition].data()); }

  // The places of the rows that are still wanted, in the order in which those came.
  [[nodiscard]] std::pmr::vector<std::uint32_t> places() const;

 private:
  struct Entry {
    double estimate;
    std::uint32_t place;
  };
  struct Holder {
    std::uint64_t arrival;
    std::size_t partition;
  };

  // Of two rows, one with a greater estimate comes later. It is NaN, and so says nothing, unless the first key is a
  // double or is kept as a signed integer.
  [[nodiscard]] double estimate_of(std::span<const Value> key) const {
    const Type type = key.empty() ? Type::null : key[0].type();
    if (type == Type::real) return sign_ * key[0].real();
    return type == Type::integer || type == Type::datetime ? sign_ * static_cast<double>(key[0].integer()) : NAN;
  }

  Context& context_;
  const std::vector<SortKey> order_;
  const double sign_;
  const double count_;
  const bool keeps_ties_;
  std::uint64_t admitted_ = 0;
  MemoryRows keys_;                                  // By place.
  std::pmr::vector<Holder> holders_;                 // By place.
  std::pmr::vector<std::pmr::vector<Entry>> heaps_;  // Of each partition, its best rows, with the last on top.
  std::pmr::vector<double> bars_;                    // That row's estimate, once the heap is full.
};

}  // namespace pinbad::sql
