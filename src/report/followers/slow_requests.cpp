#include "report/followers/slow_requests.h"

#include <algorithm>
#include <ranges>

namespace pinbad::report {
namespace {

constexpr std::size_t kEntryOverhead = 160;  // An entry or a script, its share of the table, and malloc's own.

}  // namespace

SlowRequests::SlowRequests(Dictionary& dictionary, Duration window, std::size_t per_script, std::size_t bytes_max)
    : dictionary_(dictionary), grid_(window), per_script_(per_script), bytes_max_(bytes_max) {}

void SlowRequests::add(Batch& batch) {
  if (per_script_ == 0) return;
  const auto names = batch.words(Source::requests, {Attribute::script_name});
  const auto times = batch.numbers(Source::requests, Attribute::request_time);
  std::vector<WordId> changed;
  for (const Batch::Run& run : batch.runs()) {
    newest_slice_ = std::max(newest_slice_, grid_.slice_start(run.arrival.instant));
    std::uint32_t request = run.first_request;
    for (std::uint32_t row = run.span.begin; row < run.span.end; ++row, ++request) {
      auto& [name, script] = place_of(names[request]);
      if (script.full_slice == newest_slice_ && times[request] <= script.time_to_beat) continue;
      offer(script, {.slice = newest_slice_, .time = times[request], .block = run.span.block, .row = row});
      if (!std::exchange(script.changed, true)) changed.push_back(name);
    }
  }
  for (const WordId name : changed) settle(scripts_[name]);
}

std::pair<const WordId, SlowRequests::Script>& SlowRequests::place_of(WordId name) {
  if (const auto found = scripts_.find(name); found != scripts_.end()) return *found;
  if (name != kOtherWord && (scripts_.size() >= kScriptsMax || bytes_ > bytes_max_ / 2)) return place_of(kOtherWord);
  dictionary_.retain(name);
  bytes_ += dictionary_.text(name).size() + kEntryOverhead;
  return *scripts_.try_emplace(name).first;
}

// Keeps the slowest of the newest slice.
void SlowRequests::offer(Script& script, Entry entry) {
  std::vector<Entry>& entries = script.entries;
  const auto newest = [&] { return std::span(entries).last(per_script_); };
  if (script.full_slice == entry.slice) {
    Entry& fastest = *std::ranges::min_element(newest(), {}, &Entry::time);
    discharge(fastest);
    fastest = std::move(entry);
  } else {
    entries.push_back(std::move(entry));
  }
  if (entries.size() >= per_script_ && newest().front().slice == newest_slice_) {
    script.full_slice = newest_slice_;
    script.time_to_beat = std::ranges::min_element(newest(), {}, &Entry::time)->time;
  }
}

void SlowRequests::settle(Script& script) {
  script.changed = false;
  slowest_.clear();  // A heap of the greatest times among the later entries, smallest on top.
  for (Entry& entry : std::views::reverse(script.entries)) {
    if (slowest_.size() == per_script_ && entry.time <= slowest_.front()) {
      discharge(entry);
      continue;
    }
    if (!entry.copy && !copy(entry)) {
      script.full_slice = Instant::min();
      continue;
    }
    slowest_.push_back(entry.time);
    std::ranges::push_heap(slowest_, std::greater());
    if (slowest_.size() > per_script_) {
      std::ranges::pop_heap(slowest_, std::greater());
      slowest_.pop_back();
    }
  }
  std::erase_if(script.entries, [](const Entry& entry) { return !entry.copy; });
}

bool SlowRequests::copy(Entry& entry) {
  if (bytes_ > bytes_max_) return false;
  const pool::Block& block = *entry.block;
  entry.copy = std::make_shared<const SlowRequest>(SlowRequest{pool::request_id(block.serial, entry.row),
                                                               block.arrival(entry.row),
                                                               {block.request(entry.row), block.heap(), scratch_}});
  bytes_ += entry.copy->request.bytes() + kEntryOverhead;
  return true;
}

void SlowRequests::discharge(Entry& entry) {
  if (entry.copy) bytes_ -= entry.copy->request.bytes() + kEntryOverhead;
  entry.copy.reset();
}

void SlowRequests::expire_before(Instant cutoff) {
  if (std::exchange(cutoff_, cutoff) == cutoff) return;
  for (auto at = scripts_.begin(); at != scripts_.end();) {
    auto& [name, script] = *at;
    const auto kept = std::ranges::lower_bound(script.entries, cutoff, {}, &Entry::slice);
    std::for_each(script.entries.begin(), kept, [this](Entry& entry) { discharge(entry); });
    script.entries.erase(script.entries.begin(), kept);
    if (!script.entries.empty()) {
      ++at;
      continue;
    }
    bytes_ -= dictionary_.text(name).size() + kEntryOverhead;
    dictionary_.release(name);
    scripts_.erase(at++);
  }
}

std::vector<std::shared_ptr<const SlowRequest>> SlowRequests::list() const {
  std::vector<std::shared_ptr<const SlowRequest>> requests;
  std::vector<const Entry*> ranked;
  for (const auto& [name, script] : scripts_) {
    ranked.clear();
    for (const Entry& entry : script.entries) ranked.push_back(&entry);
    std::ranges::stable_sort(ranked, std::greater(), &Entry::time);
    for (const Entry* entry : ranked | std::views::take(per_script_)) requests.push_back(entry->copy);
  }
  return requests;
}

}  // namespace pinbad::report
