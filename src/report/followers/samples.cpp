#include "report/followers/samples.h"

#include <algorithm>

#include "pinbad/base/hash.h"
#include "report/followers/thinning.h"

namespace pinbad::report {
namespace {

constexpr int kMerged = 4;
constexpr int kLengthsKept = 32;  // A batch merges once it is this many of its own lengths old.
constexpr int kOpenBatches = 2;   // The step that is filling may take the memory of so many.

}  // namespace

SampleBatch thinned(const SampleBatch& batch, double share) {
  std::mt19937_64 random(batch.requests.front().id);
  SampleBatch copy = batch;
  thin(copy.requests, static_cast<std::size_t>(share * static_cast<double>(bytes_of(batch.requests))), random);
  return copy;
}

Samples::Samples(const SampleOptions& options, Accounts accounts, WallTime now)
    : options_(options),
      memory_(std::min(options.memory, accounts.owner->limit() / 4), accounts.owner),
      accounts_{&memory_, accounts.held},
      batch_bytes_(memory_.limit() / 8 * 7 / batches_max()),
      picker_(memory_, memory_.limit() / 16, random_),
      arena_(std::min(batch_bytes_ / 4, 16 * kKiB)),
      open_{now, next_edge(now, options.step)} {}

Duration Samples::length_of(std::uint32_t level) const {
  Duration length = options_.step;
  for (; level > 0 && length < options_.history; --level) length *= kMerged;
  return length;
}

std::size_t Samples::batches_max() const {
  std::size_t count = kOpenBatches;
  Duration age{};
  for (std::uint32_t level = 0; age < options_.history; ++level) {
    const Duration oldest = std::min(kLengthsKept * length_of(level), options_.history);
    count += (oldest - std::exchange(age, oldest)) / length_of(level) + kMerged;
  }
  return count;
}

void Samples::add(Batch& batch) {
  const auto names = batch.texts(Level::request, {pool::field("script_name")});
  const auto times = batch.numbers(Level::request, pool::field("request_time"));
  const auto errors = batch.numbers(Level::request, pool::field("is_error"));
  picker_.begin_batch();
  for (const Batch::Burst& burst : batch.bursts()) {
    advance(burst.arrival.wall);
    std::uint32_t request = burst.first_request;
    for (std::uint32_t row = burst.span.begin; row < burst.span.end; ++row, ++request) {
      if (const auto pick = picker_.offer(batch, names[request], times[request], errors[request] != 0)) {
        keep(*burst.span.block, row, burst.arrival.wall, *pick);
      }
    }
  }
  open_lease_.resize(open_bytes_);
}

void Samples::keep(const pool::Block& block, std::uint32_t row, WallTime time, SamplePicker::Pick pick) {
  // When the wall clock steps back, samples wait for it, as a timeline's step does.
  time = std::max(time, open_.requests.empty() ? open_.from : open_.requests.back().time);
  const std::uint64_t id = std::max<std::uint64_t>(next_id_, time.time_since_epoch().count());
  next_id_ = id + std::max<std::uint64_t>(block.request(row).timer_count, 1);
  open_.requests.push_back({id, time, pick.weight, pick.preference, copy_of(block, row, id)});
  open_bytes_ += bytes_of(open_.requests.back());
  if (open_bytes_ <= kOpenBatches * batch_bytes_) return;
  thin_open_batch();
  picker_.stretch(1.5);
}

// The copy for the next sample, which is to have this id. Requests without timers often differ in their numbers alone,
// and then share one copy of their texts.
pool::RequestCopy Samples::copy_of(const pool::Block& block, std::uint32_t row, std::uint64_t id) {
  const pool::RequestRecord& record = block.request(row);
  if (record.timer_count == 0) {
    const Model::Refs refs{record.hostname, record.server_name, record.script_name,
                           record.schema,   record.tags,        record.tag_count};
    Model& model = models_[(record.script_name * 31U + record.hostname) * kHashMultiplier >> (64 - kModelBits)];
    const std::vector<SampledRequest>& open = open_.requests;
    if (model.serial == block.serial && model.refs == refs && model.index < open.size() &&
        open[model.index].id == model.id) {
      return open[model.index].request.with_numbers_of(record);
    }
    model = {block.serial, id, refs, static_cast<std::uint32_t>(open.size())};
  }
  return {record, block.heap(), scratch_, &arena_};
}

void Samples::thin_open_batch() {
  thin(open_.requests, batch_bytes_, random_);
  open_bytes_ = bytes_of(open_.requests);
}

void Samples::advance(WallTime now) {
  if (now < open_.to) return;
  picker_.end_step();
  if (open_bytes_ > batch_bytes_) {
    thin_open_batch();
  } else {
    // The picker aims at all that the open batch may hold, since thinning gives a more even sample than it does.
    picker_.stretch(std::max(static_cast<double>(open_bytes_) / static_cast<double>(2 * batch_bytes_ + 1), 0.125));
  }
  open_lease_.resize(open_bytes_ = 0);
  const std::size_t count = open_.requests.size();
  if (count > 0) closed_.push_back(own(std::move(open_)));
  const WallTime end = next_edge(now, options_.step);
  open_ = {end - options_.step, end};
  open_.requests.reserve(count + count / 4);
  age();
}

Owned<SampleBatch> Samples::own(SampleBatch batch) const {
  batch.requests.shrink_to_fit();
  const std::size_t bytes = bytes_of(batch.requests);
  return {accounts_, bytes, std::move(batch)};
}

void Samples::age() {
  while (!closed_.empty() && closed_.front()->to <= open_.from - options_.history) closed_.pop_front();
  for (auto first = closed_.begin(); first != closed_.end();) {
    const std::uint32_t level = (*first)->level;
    const WallTime end = next_edge((*first)->from, length_of(level + 1));
    if (end > open_.from - kLengthsKept * length_of(level)) {
      first = std::find_if(first, closed_.end(), [&](const auto& batch) { return batch->level != level; });
      continue;
    }
    const auto last = std::find_if(first, closed_.end(), [&](const auto& batch) { return batch->from >= end; });
    SampleBatch merged{(*first)->from, last[-1]->to, level + 1};
    std::vector<std::vector<SampledRequest>> parts;
    for (auto batch = first; batch != last; ++batch) parts.push_back(batch->take().requests);
    merged.requests = merge_and_thin(parts, batch_bytes_, random_);
    first = closed_.erase(first, last);
    if (!merged.requests.empty()) first = closed_.insert(first, own(std::move(merged)));
  }
  // A batch keeps to its memory only on average, which matters if single requests are as large as it.
  while (!closed_.empty() && memory_.used() > memory_.limit()) closed_.pop_front();
}

void Samples::clear() {
  closed_.clear();
  open_.requests = {};
  open_lease_.resize(open_bytes_ = 0);
}

void Samples::restore(SampleBatch batch) {
  batch.to = std::min(batch.to, closed_.empty() ? open_.from : closed_.front()->from);
  std::erase_if(batch.requests, [&](const SampledRequest& sample) { return sample.time >= batch.to; });
  if (bytes_of(batch.requests) > kOpenBatches * batch_bytes_) thin(batch.requests, batch_bytes_, random_);
  if (!batch.requests.empty()) closed_.push_front(own(std::move(batch)));
  age();
}

SampleList Samples::list(WallTime now) const {
  SampleList batches;
  for (const Owned<SampleBatch>& batch : closed_) batches.push_back(batch.share());
  if (open_.requests.empty()) return batches;
  const Owned<SampleBatch> filling = own(open_);
  filling->to = std::clamp(now, open_.requests.back().time + Duration(1), open_.to);
  batches.push_back(filling.share());
  return batches;
}

}  // namespace pinbad::report
