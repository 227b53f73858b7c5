#include "pinbad/ingest/intake.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include <fmt/core.h>

#include "ingest/pinba/decoder.h"
#include "ingest/rewriter.h"
#include "ingest/sender_table.h"
#include "pinbad/pool/pool.h"
#include "pinbad/pool/writer.h"

namespace pinbad::ingest {
namespace {

constexpr Fault kNotAllowed{Drop::not_allowed, "the source is not in pinba_allow"};
constexpr Fault kOverload{Drop::overload, "reports are behind and the pool is full"};
constexpr Fault kTooLarge{Drop::too_large, "its texts need more than 256 KiB once they are made UTF-8"};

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

// All that one ingest thread writes to. Its lock is taken once per batch, and is contended only by status queries.
class alignas(64) Intake::Shard {
 public:
  Shard(pool::Pool& pool, std::size_t index, const Rules& rules, Log log)
      : log_(std::move(log)), writer_(pool, index), allow_(rules.allow), rewriter_(rules.rewrites) {}

  void accept(std::span<const Datagram> datagrams, Moment now) {
    const std::lock_guard lock(mutex_);
    for (const Datagram& datagram : datagrams) accept(datagram, now);
    writer_.publish();
  }

  void count_kernel_drops(std::uint64_t count, Instant now) {
    const std::lock_guard lock(mutex_);
    const auto reason = static_cast<std::size_t>(Drop::kernel_buffer);
    counters_.dropped[reason] += count;
    if (!drop_throttles_[reason].admit(now)) return;
    log_.warning(
        fmt::format("the kernel dropped {} datagrams because the receive buffer was full; raise pinba_threads, "
                    "or pinba_receive_buffer and net.core.rmem_max",
                    count));
  }

  void set_rules(const Rules& rules) {
    Rewriter rewriter(rules.rewrites);
    const std::lock_guard lock(mutex_);
    allow_ = rules.allow;
    std::swap(rewriter_, rewriter);
  }

  Counters counters() const {
    const std::lock_guard lock(mutex_);
    return counters_;
  }

  std::vector<Sender> senders() const {
    // Formatting takes longer than copying, so it waits until ingest can go on.
    const SenderTable copy = [this] {
      const std::lock_guard lock(mutex_);
      return senders_;
    }();
    return copy.list();
  }

 private:
  void accept(const Datagram& datagram, Moment now) {
    counters_.bytes += datagram.payload.size();
    SenderTable::Entry& sender = senders_.touch(datagram.source, now.wall);
    const auto outer =
        allow_.allows(datagram.source) ? decoder_.decode(datagram.payload) : std::unexpected(kNotAllowed);
    if (const auto stored = store(outer, now); !stored) {
      ++counters_.dropped[static_cast<std::size_t>(stored.error().reason)];
      return reject(sender, "datagram", stored.error(), now);
    }
    ++counters_.accepted;
    ++sender.accepted;
    sender.set_hostname(outer->request.hostname);

    for (std::size_t i = 0; i < decoder_.nested_count(); ++i) {
      if (const auto stored = store(decoder_.decode_nested(i), now); !stored) {
        ++counters_.nested_requests_dropped;
        reject(sender, "nested request", stored.error(), now);
      }
    }
  }

  std::expected<void, Fault> store(const std::expected<DecodedRequest, Fault>& decoded, Moment now) {
    if (!decoded) return std::unexpected(decoded.error());
    pool::NewRequest request = decoded->request;
    request.script_name = rewriter_.rewrite(request.script_name);
    if (const auto result = writer_.append(request, now); result != pool::AppendResult::stored) {
      return std::unexpected(result == pool::AppendResult::pool_full ? kOverload : kTooLarge);
    }
    ++counters_.requests;
    counters_.timers += request.timers.size();
    counters_.times_zeroed += decoded->times_zeroed;
    counters_.timers_ignored += decoded->timers_ignored;
    return {};
  }

  void reject(SenderTable::Entry& sender, std::string_view what, const Fault& fault, Moment now) {
    ++sender.rejected;
    sender.last_fault = fault;
    sender.last_rejected = now.wall;
    if (!drop_throttles_[static_cast<std::size_t>(fault.reason)].admit(now.instant)) return;
    log_.warning(fmt::format("dropped a {} from {} ({}); the table `senders` counts the rest", what,
                             sender.address.to_string(), describe(fault)));
  }

  const Log log_;
  mutable std::mutex mutex_;  // Guards everything below.
  Decoder decoder_;
  pool::Writer writer_;
  AllowList allow_;
  Rewriter rewriter_;
  Counters counters_;
  SenderTable senders_;
  std::array<LogThrottle, kDropCount> drop_throttles_;
};

Intake::Intake(pool::Pool& pool, const Rules& rules, const Log& log) {
  for (std::size_t i = 0; i < pool.shard_count(); ++i) shards_.push_back(std::make_unique<Shard>(pool, i, rules, log));
}

Intake::~Intake() = default;

void Intake::accept(std::size_t shard, std::span<const Datagram> datagrams, Moment now) {
  shards_[shard]->accept(datagrams, now);
}

void Intake::count_kernel_drops(std::size_t shard, std::uint64_t count, Instant now) {
  shards_[shard]->count_kernel_drops(count, now);
}

void Intake::set_rules(const Rules& rules) {
  for (const auto& shard : shards_) shard->set_rules(rules);
}

Counters Intake::counters() const {
  Counters total;
  for (const auto& shard : shards_) add(total, shard->counters());
  return total;
}

std::vector<Sender> Intake::senders() const {
  std::map<Address, Sender> merged;
  for (const auto& shard : shards_) {
    for (const Sender& sender : shard->senders()) {
      if (const auto [found, is_new] = merged.try_emplace(sender.address, sender); !is_new) add(found->second, sender);
    }
  }
  std::vector<Sender> senders;
  senders.reserve(merged.size());
  for (auto& [address, sender] : merged) senders.push_back(std::move(sender));
  return senders;
}

}  // namespace pinbad::ingest
