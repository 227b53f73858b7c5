#include "report/read/regroup.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "report/store/row_table.h"

namespace pinbad::report {
namespace {

std::shared_ptr<const Snapshot> grouped(const Snapshot& fine, const ReadRequest& request) {
  const std::size_t id_count = fine.row_bits.size() * kPageIds;
  const std::size_t slot_count = std::bit_ceil(fine.stats.rows * 3 / 2 + 1);
  if (request.charge) request.charge(fine.list_bytes() + (id_count + slot_count) * sizeof(RowId));
  Snapshot snapshot = fine;
  snapshot.next_in_group.assign(id_count, kNoId);

  const auto keys_of = [&](RowId row) {
    const KeyPage& page = *fine.key_pages[row / kPageIds];
    return &page[row % kPageIds * (page.size() / kPageIds) + kMarkWords];
  };
  // The first row of each group, by open addressing: the size is known, and this is a quarter of an IdIndex's memory.
  std::vector<RowId> firsts(slot_count, kNoId);
  for_each_bit(fine.row_bits, [&](RowId row) {
    const TextId* keys = keys_of(row);
    const auto is_its_group = [&](RowId first) {
      const TextId* others = keys_of(first);
      return std::ranges::all_of(fine.key_places, [&](std::size_t place) { return keys[place] == others[place]; });
    };
    std::uint32_t slot = RowTable::hash_of(fine.key_places, [&](std::size_t place) { return keys[place]; });
    for (slot &= slot_count - 1; firsts[slot] != kNoId; slot = (slot + 1) & (slot_count - 1)) {
      if (!is_its_group(firsts[slot])) continue;
      snapshot.next_in_group[row] = std::exchange(snapshot.next_in_group[firsts[slot]], row);
      snapshot.row_bits[row / kPageIds] &= ~(std::uint64_t{1} << row % kPageIds);
      --snapshot.stats.rows;
      return;
    }
    firsts[slot] = row;
  });
  return std::make_shared<const Snapshot>(std::move(snapshot));
}

bool has_other_keys(const Snapshot& snapshot) {
  if (snapshot.key_pages.empty()) return false;
  const std::size_t key_count = snapshot.key_pages.back()->size() / kPageIds - kMarkWords;
  return std::set(snapshot.key_places.begin(), snapshot.key_places.end()).size() < key_count;
}

}  // namespace

void regroup(Reading& reading, const ReadRequest& request) {
  std::map<std::uint64_t, std::shared_ptr<const Snapshot>> done;  // A statement may name a report many times.
  for (std::shared_ptr<const Snapshot>& snapshot : reading.reports) {
    if (!has_other_keys(*snapshot)) continue;
    if (request.check_interrupt) request.check_interrupt();
    const auto [entry, is_new] = done.try_emplace(snapshot->report->serial);
    if (is_new) entry->second = grouped(*snapshot, request);
    snapshot = entry->second;
  }
}

}  // namespace pinbad::report
