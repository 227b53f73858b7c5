#include "pinbad/ingest/intake.h"

#include <algorithm>
#include <map>

#include "ingest/access_log/decoder.h"
#include "ingest/pinba/decoder.h"
#include "ingest/sink.h"
#include "pinbad/pool/pool.h"

namespace pinbad::ingest {
namespace {

// How far a dropped datagram got.
enum class Stage : std::uint8_t { unread, unwanted, undecodable, refused };

struct Reason {
  Drop drop;
  std::string_view name;
  Stage stage;
};

constexpr std::array<Reason, kDropCount> kReasons{{
    {Drop::kernel_buffer, "kernel_buffer", Stage::unread},
    {Drop::not_allowed, "not_allowed", Stage::unwanted},
    {Drop::overload, "overload", Stage::unwanted},
    {Drop::not_a_request, "not_a_request", Stage::unwanted},
    {Drop::empty, "empty", Stage::undecodable},
    {Drop::not_protobuf, "not_protobuf", Stage::undecodable},
    {Drop::missing_field, "missing_field", Stage::undecodable},
    {Drop::bad_compression, "bad_compression", Stage::undecodable},
    {Drop::unknown_format, "unknown_format", Stage::undecodable},
    {Drop::bad_json, "bad_json", Stage::undecodable},
    {Drop::cut_short, "cut_short", Stage::undecodable},
    {Drop::missing_time, "missing_time", Stage::undecodable},
    {Drop::not_otlp, "not_otlp", Stage::undecodable},
    {Drop::grpc, "grpc", Stage::undecodable},
    {Drop::tls, "tls", Stage::undecodable},
    {Drop::timer_arrays, "timer_arrays", Stage::refused},
    {Drop::tag_arrays, "tag_arrays", Stage::refused},
    {Drop::dictionary_index, "dictionary_index", Stage::refused},
    {Drop::too_large, "too_large", Stage::refused},
}};

std::uint64_t dropped_at(const Counters& counters, Stage stage) {
  std::uint64_t sum = 0;
  for (const Reason& reason : kReasons) sum += reason.stage == stage ? counters.dropped_for(reason.drop) : 0;
  return sum;
}

void add(Counters& total, const Counters& part) {
  for (const auto member : {&Counters::accepted, &Counters::bytes, &Counters::requests, &Counters::timers,
                            &Counters::nested_requests_dropped, &Counters::times_zeroed, &Counters::timers_ignored}) {
    total.*member += part.*member;
  }
  std::ranges::transform(total.dropped, part.dropped, total.dropped.begin(), std::plus());
  for (std::size_t i = 0; i < kDropCount; ++i) {
    const bool is_later = part.dropped[i] > 0 && part.last_drops[i].time >= total.last_drops[i].time;
    if (is_later) total.last_drops[i] = part.last_drops[i];
  }
  for (const auto member :
       {&SpanCounters::received, &SpanCounters::invalid, &SpanCounters::outside_requests, &SpanCounters::expired,
        &SpanCounters::evicted, &SpanCounters::bodies_discarded, &SpanCounters::waiting_bytes}) {
    total.spans.*member += part.spans.*member;
  }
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
  total.last_sampled = std::max(total.last_sampled, part.last_sampled);
  total.accepted += part.accepted;
  total.rejected += part.rejected;
}

}  // namespace

std::string_view name_of(Drop drop) { return std::ranges::find(kReasons, drop, &Reason::drop)->name; }

std::uint64_t Counters::undecodable() const { return dropped_at(*this, Stage::undecodable); }
std::uint64_t Counters::refused() const { return dropped_at(*this, Stage::refused); }
std::uint64_t Counters::received() const {
  return accepted + dropped_at(*this, Stage::unwanted) + undecodable() + refused();
}

// All that one ingest thread writes to.
struct alignas(64) Intake::Shard {
  Shard(pool::Pool& pool, std::size_t index, Sink::Shared& shared, const Rules& rules, const Log& log)
      : access_log(rules.formats), sink(pool, index, shared, rules, log) {}

  PinbaDecoder pinba;
  AccessLogDecoder access_log;
  Sink sink;
};

struct Intake::Shared : Sink::Shared {};

Intake::Intake(pool::Pool& pool, const Rules& rules, const Log& log) : shared_(std::make_unique<Shared>()) {
  shared_->paths.is_shared = pool.shard_count() > 1;
  for (std::size_t i = 0; i < pool.shard_count(); ++i) {
    shards_.push_back(std::make_unique<Shard>(pool, i, *shared_, rules, log));
  }
}

Intake::~Intake() = default;

void Intake::accept(std::size_t shard, std::span<const Datagram> datagrams, Moment now, Protocol protocol) {
  auto& [pinba, access_log, sink] = *shards_[shard];
  sink.accept(protocol == Protocol::pinba ? static_cast<Decoder&>(pinba) : access_log, datagrams, now);
}

const pool::LateRequests& Intake::late_requests() const { return shared_->late_requests; }

Sink& Intake::sink(std::size_t shard) { return shards_[shard]->sink; }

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
