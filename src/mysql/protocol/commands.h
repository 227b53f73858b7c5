#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "mysql/protocol/bytes.h"
#include "mysql/protocol/framing.h"
#include "mysql/protocol/login.h"
#include "mysql/protocol/result_writer.h"
#include "mysql/protocol/shared_state.h"
#include "mysql/protocol/statements.h"
#include "pinbad/sql/session.h"

namespace pinbad::mysql {

// Answers the commands of one logged-in user. Used by one thread at a time, except for cancel().
class Commands {
 public:
  Commands(SharedState& shared, sql::Engine& engine, sql::Identity identity, std::function<void()> disconnect,
           PacketWriter& writer, bool multi_statements);

  // Sets up the session and tells the client that it is in. Throws sql::Error if the database is unknown.
  void welcome(const Admission& admission);

  // Writes the reply, which may be an error. The caller flushes.
  void run(Command command, std::string_view body);

  // Interrupts the running statement, and lets no other start. Thread-safe.
  void cancel();

 private:
  void dispatch(Command command, ByteReader& body);
  void query(std::string_view text);
  void prepare(std::string_view bytes);
  void execute(ByteReader& body);
  void list_fields(ByteReader& body);
  void set_option(ByteReader& body);
  void reset();
  void write_statistics();

  void write_ok();
  void finish(ResultWriter& result, const sql::Outcome& outcome);
  [[nodiscard]] ResultWriter result_writer(RowFormat format);
  [[nodiscard]] std::uint16_t status() const;
  [[nodiscard]] Charset client_charset() const { return charset_named(session_.client_character_set()); }
  [[nodiscard]] Charset results_charset() const { return charset_named(session_.results_character_set()); }

  sql::Engine& engine_;
  PacketWriter& writer_;
  sql::Session session_;
  Statements statements_;
  Charset login_charset_ = Charset::utf8mb4;
  bool multi_statements_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace pinbad::mysql
