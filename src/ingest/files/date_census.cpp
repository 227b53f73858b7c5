#include "ingest/files/date_census.h"

#include <algorithm>
#include <utility>

namespace pinbad::ingest {
namespace {

constexpr Duration kGroupLength = std::chrono::minutes(10);
constexpr Duration kDisorderMax = std::chrono::minutes(20);  // That slow requests and buffers cause.
constexpr Duration kSilenceMax = std::chrono::days(31);      // That a few lines at the edge can vouch for.

}  // namespace

void DateCensus::add(WallTime time, LinePlace place) {
  if (std::exchange(file_, place.file) != place.file) judge_last_line(std::nullopt);
  if (last_ == time && before_last_ == time) {  // As most lines of a busy log are.
    ++last_group_->lines;
    return;
  }
  judge_last_line(time);
  if (last_group_ == nullptr || time < last_group_->first || time > last_group_->last) {
    last_group_ = &groups_[round_down(time, kGroupLength)];
  }
  Group& group = *last_group_;
  group.first = std::min(group.first, time);
  group.last = std::max(group.last, time);
  if (group.lines++ == 0) group.place = place;
}

// A line is misplaced if its neighbours are in order, and it is far later than the next or earlier than the one before.
// `next` is nothing at the end of a file.
void DateCensus::judge_last_line(std::optional<WallTime> next) {
  if (last_) {
    const bool is_out_of_order =
        (next && *last_ > *next + kDisorderMax) || (before_last_ && *last_ < *before_last_ - kDisorderMax);
    const bool have_order = !next || !before_last_ || *before_last_ <= *next + kDisorderMax;
    if (is_out_of_order && have_order) ++last_group_->misplaced_lines;
  }
  before_last_ = next ? last_ : std::nullopt;
  last_ = next;
}

// The groups, joined wherever there is no silence between them.
std::vector<DateCensus::Group> DateCensus::stretches() const {
  std::vector<Group> all;
  for (const auto& [start, group] : groups_) {
    if (all.empty() || group.first - all.back().last > kDisorderMax) {
      all.push_back(group);
      continue;
    }
    all.back().last = group.last;
    all.back().lines += group.lines;
    all.back().misplaced_lines += group.misplaced_lines;
  }
  return all;
}

// Wild lines inside the period move no clock, so only its two ends are cut.
DateCensus::Result DateCensus::finish() {
  judge_last_line(std::nullopt);
  const std::vector<Group> all = stretches();
  std::vector<std::uint64_t> lines_before{0};
  for (const Group& stretch : all) lines_before.push_back(lines_before.back() + stretch.lines);
  const std::uint64_t total = lines_before.back();
  const auto are_few = [total](std::uint64_t lines) {
    return lines <= std::max<std::uint64_t>(3, total / 100) && 2 * lines < total;
  };

  // The core is all but a few lines at each end. It grows outwards until it meets a silence that is too long.
  std::size_t first = 0;
  std::size_t last = all.size() - 1;
  while (first < last && are_few(lines_before[first + 1])) ++first;
  while (first < last && are_few(total - lines_before[last])) --last;
  const auto is_bridged = [&](std::size_t earlier) {
    return all[earlier + 1].first - all[earlier].last <= std::max(kSilenceMax, (all[last].last - all[first].first) / 2);
  };
  const std::size_t core_first = first;
  const std::size_t core_last = last;
  while (first > 0 && is_bridged(first - 1)) --first;
  while (last + 1 < all.size() && is_bridged(last)) ++last;
  const auto is_misplaced = [&](std::size_t at) { return all[at].misplaced_lines == all[at].lines; };
  while (first < core_first && is_misplaced(first)) ++first;
  while (last > core_last && is_misplaced(last)) --last;

  Result result{.first = all[first].first, .last = all[last].last};
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i >= first && i <= last) continue;
    result.wild_lines += all[i].lines;
    result.wild_places.push_back(all[i].place);
  }
  return result;
}

}  // namespace pinbad::ingest
