#pragma once

#include <mutex>
#include <optional>

#include "ingest/decoder.h"
#include "ingest/rewriter.h"
#include "ingest/sender_table.h"

namespace pinbad::ingest {

// What happens to a datagram whatever its protocol: the allow-list, rewriting, storing in one shard of the pool, and
// counting by reason and by sender. One thread feeds it; set_rules(), counters() and senders() are for any.
class Sink {
 public:
  Sink(pool::Pool& pool, std::size_t shard, const Rules& rules, Log log)
      : log_(std::move(log)), writer_(pool, shard), allow_(rules.allow), rewriter_(rules.rewrites) {}

  void accept(Decoder& decoder, std::span<const Datagram> datagrams, Moment now);
  void count_kernel_drops(std::uint64_t count, Instant now);

  void set_rules(const Rules& rules);  // Applies from the next accept().
  [[nodiscard]] Counters counters() const { return published_counters_.load(); }
  [[nodiscard]] std::vector<Sender> senders() const { return senders_.list(); }

 private:
  void adopt_new_rules();
  void accept(Decoder& decoder, const Datagram& datagram, Moment now);
  [[nodiscard]] std::string_view name_of_source(const Address& source);
  [[nodiscard]] std::expected<void, Fault> store(const Decoded& decoded, Moment now);
  void reject(const Address& source, std::string_view what, const Fault& fault, Moment now);

  const Log log_;
  pool::Writer writer_;
  AllowList allow_;
  Rewriter rewriter_;
  std::optional<Address> last_source_;
  std::string last_source_name_;
  Counters counters_;
  SeqLock<Counters> published_counters_;  // As of the last batch.
  SenderTable senders_;
  std::array<LogThrottle, kDropCount> drop_throttles_;

  std::mutex mutex_;
  std::optional<Rules> new_rules_;  // Guarded by mutex_.
};

}  // namespace pinbad::ingest
