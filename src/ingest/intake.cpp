#include "pinbad/ingest/intake.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ingest/pinba/decoder.h"
#include "ingest/sink.h"
#include "pinbad/pool/pool.h"

namespace pinbad::ingest {
namespace {

std::uint64_t sum_dropped(const Counters& counters, Drop first, Drop last) {
  const auto* dropped = counters.dropped.data();
  return std::accumulate(dropped + static_cast<std::size_t>(first), dropped + static_cast<std::size_t>(last) + 1,
                         std::uint64_t{0});
}

void add(Counters& total, const Counters& part) {
  for (const auto member : {&Counters::accepted, &Counters::bytes, &Counters::requests, &Counters::timers,
                            &Counters::nested_requests_dropped, &Counters::times_zeroed, &Counters::timers_ignored}) {
    total.*member += part.*member;
  }
  std::ranges::transform(total.dropped, part.dropped, total.dropped.begin(), std::plus());
}

// One address reaches several shards if it sends from several ports.
void add(Sender& total, const Sender& part) {
  if (!part.hostname.empty() && (total.hostname.empty() || part.last_seen > total.last_seen)) {
    total.hostname = part.hostname;
  }
  if (part.last_rejected > total.last_rejected) {
    total.last_rejected = part.last_rejected;
    total.last_reason = part.last_reason;
  }
  total.first_seen = std::min(total.first_seen, part.first_seen);
  total.last_seen = std::max(total.last_seen, part.last_seen);
  total.accepted += part.accepted;
  total.rejected += part.rejected;
}

}  // namespace

std::string_view name_of(Drop drop) {
  constexpr std::array<std::string_view, kDropCount> kNames{
      "kernel_buffer", "not_allowed",      "overload",        "empty",
      "not_protobuf",  "missing_field",    "bad_compression", "timer_arrays",
      "tag_arrays",    "dictionary_index", "too_large"};
  return kNames[static_cast<std::size_t>(drop)];
}

std::uint64_t Counters::undecodable() const { return sum_dropped(*this, Drop::empty, Drop::bad_compression); }
std::uint64_t Counters::refused() const { return sum_dropped(*this, Drop::timer_arrays, Drop::too_large); }
std::uint64_t Counters::received() const { return accepted + sum_dropped(*this, Drop::not_allowed, Drop::too_large); }

// All that one ingest thread writes to.
struct alignas(64) Intake::Shard {
  Shard(pool::Pool& pool, std::size_t index, const Rules& rules, const Log& log) : sink(pool, index, rules, log) {}

  PinbaDecoder pinba;
  Sink sink;
};

Intake::Intake(pool::Pool& pool, const Rules& rules, const Log& log) {
  for (std::size_t i = 0; i < pool.shard_count(); ++i) shards_.push_back(std::make_unique<Shard>(pool, i, rules, log));
}

Intake::~Intake() = default;

void Intake::accept(std::size_t shard, std::span<const Datagram> datagrams, Moment now) {
  shards_[shard]->sink.accept(shards_[shard]->pinba, datagrams, now);
}

void Intake::count_kernel_drops(std::size_t shard, std::uint64_t count, Instant now) {
  shards_[shard]->sink.count_kernel_drops(count, now);
}

void Intake::set_rules(const Rules& rules) {
  for (const auto& shard : shards_) shard->sink.set_rules(rules);
}

Counters Intake::counters() const {
  Counters total;
  for (const auto& shard : shards_) add(total, shard->sink.counters());
  return total;
}

std::vector<Sender> Intake::senders() const {
  std::map<Address, Sender> merged;
  for (const auto& shard : shards_) {
    for (const Sender& sender : shard->sink.senders()) {
      if (const auto [found, is_new] = merged.try_emplace(sender.address, sender); !is_new) add(found->second, sender);
    }
  }
  std::vector<Sender> senders;
  senders.reserve(merged.size());
  for (auto& [address, sender] : merged) senders.push_back(std::move(sender));
  return senders;
}

}  // namespace pinbad::ingest
