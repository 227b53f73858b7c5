#pragma once

// A server with no sockets, and the client's side of the protocol. Shared with the fuzzer, so free of Catch.

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "auth/scramble.h"
#include "mysql/protocol/bytes.h"
#include "mysql/protocol/connection.h"
#include "pinbad/auth/digest.h"
#include "sql/test_catalog.h"

namespace pinbad::mysql::test {

using namespace auth;
using auth::test::scramble;

class RecordingTransport final : public Transport {
 public:
  std::optional<std::size_t> send(std::string_view bytes) override {
    if (gone) return std::nullopt;
    ++sends;
    largest_send = std::max(largest_send, bytes.size());
    bytes = bytes.substr(0, room);
    room -= bytes.size();
    sent += bytes;
    return bytes.size();
  }
  void start_tls(const TlsContext&) override { tls = true; }
  void pause(Duration duration) override { paused += duration; }

  std::size_t room = std::numeric_limits<std::size_t>::max();  // What the client will still read.
  bool gone = false;

  std::string sent;
  std::size_t sends = 0;
  std::size_t largest_send = 0;
  bool tls = false;
  Duration paused{};
};

template <std::size_t Bytes>
std::string integer(std::uint64_t number) {
  std::string out;
  append_integer<Bytes>(number, out);
  return out;
}

inline std::string counted(std::string_view text) {
  std::string out;
  append_counted(text, out);
  return out;
}

inline std::string terminated(std::string_view text) { return std::string(text) + '\0'; }

inline std::string frame(std::uint8_t sequence, std::string_view payload) {
  return integer<3>(payload.size()) + static_cast<char>(sequence) + std::string(payload);
}

// The payloads of the frames in `bytes`.
inline std::vector<std::string> unframe(std::string_view bytes) {
  std::vector<std::string> payloads;
  for (ByteReader reader(bytes); !reader.at_end();) {
    const std::uint64_t length = reader.integer(3);
    reader.bytes(1);
    payloads.emplace_back(reader.bytes(length));
  }
  return payloads;
}

struct Handshake {
  std::uint32_t capabilities = capability::kOffered;
  std::uint8_t collation = 45;
  std::string user = "root";
  std::string scramble;
  std::string database = "pinba";
  std::string plugin = "caching_sha2_password";

  [[nodiscard]] std::string head() const {
    return integer<4>(capabilities) + integer<4>(1U << 24U) + integer<1>(collation) + std::string(23, '\0');
  }
  [[nodiscard]] std::string payload() const {
    return head() + terminated(user) + counted(scramble) + terminated(database) + terminated(plugin);
  }
};

// Beside root, who has no password, it has the read-only account reader, with the password "secret".
struct Site {
  explicit Site(const Limits& limits = {}, TlsMode tls = TlsMode::offered, sql::testing::Options options = {},
                const Clock* engine_clock = nullptr)
      : query_memory(options.query_memory),
        engine(catalog, engine_clock != nullptr ? *engine_clock : clock, query_memory, std::move(options.engine)),
        realm(*load_security({.accounts = {{.name = "reader", .password = "secret"}}}, {.mode = tls})),
        shared(limits, realm, clock, Log()) {
    catalog.add("pages (id int NOT NULL, name varchar(64)) ENGINE=PINBA", 2, [](std::int64_t row, std::size_t column) {
      if (column == 0) return sql::Value::of_integer(row + 1);
      return row == 0 ? sql::Value::of_text("/café€😀") : sql::Value();
    });
  }

  ManualClock clock;
  sql::testing::TestCatalog catalog;
  MemoryBudget query_memory;
  sql::Engine engine;
  Realm realm;
  SharedState shared;
  std::uint32_t last_id = 0;
};

using Replies = std::vector<std::string>;

// A greeted connection.
struct Visitor {
  explicit Visitor(Site& site, const std::string& address = "127.0.0.1", Origin origin = Origin::local)
      : connection(site.shared, site.engine,
                   {++site.last_id, address, address == "localhost" ? std::nullopt : std::optional<std::uint16_t>(5000),
                    origin},
                   transport, [] {}) {
    connection.greet();
    greeting = take_replies().at(0);
    const std::size_t first_part = greeting.find('\0') + 5;
    nonce = greeting.substr(first_part, 8) + greeting.substr(first_part + 27, 12);
  }

  Replies take_replies() { return unframe(std::exchange(transport.sent, {})); }

  Replies send(std::uint8_t sequence, std::string_view payload) {
    const std::string bytes = frame(sequence, payload);
    for (std::string_view rest = bytes; !rest.empty() && connection.open();) {
      const std::string_view piece = rest.substr(0, std::min<std::size_t>(connection.bytes_wanted(), 16384));
      connection.receive(piece);
      rest.remove_prefix(piece.size());
    }
    return take_replies();
  }

  Replies log_in(const Handshake& handshake = {}) { return send(1, handshake.payload()); }
  Replies command(Command command, std::string_view body = {}) {
    return send(0, static_cast<char>(command) + std::string(body));
  }
  Replies query(std::string_view text) { return command(Command::query, text); }

  RecordingTransport transport;
  Connection connection;
  std::string greeting;
  std::string nonce;
};

// The number in the last reply; 0 if that is no error.
inline unsigned error_number(const Replies& replies) {
  ByteReader reader(replies.at(replies.size() - 1));
  return reader.integer(1) == 0xFF ? static_cast<unsigned>(reader.integer(2)) : 0;
}

}  // namespace pinbad::mysql::test
