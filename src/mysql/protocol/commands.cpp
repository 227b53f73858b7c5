#include "mysql/protocol/commands.h"

#include <algorithm>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

namespace pinbad::mysql {
namespace {

void require_whole(const ByteReader& body) {
  if (body.failed()) throw sql::Error(kMalformedPacket, "Malformed communication packet: the command is cut short");
}

std::uint32_t read_id(ByteReader& body) { return static_cast<std::uint32_t>(body.integer(4)); }

std::uint32_t require_id(ByteReader& body) {
  const std::uint32_t id = read_id(body);
  require_whole(body);
  return id;
}

}  // namespace

Commands::Commands(SharedState& shared, sql::Engine& engine, sql::Identity identity, std::function<void()> disconnect,
                   PacketWriter& writer, bool multi_statements)
    : engine_(engine),
      writer_(writer),
      session_(engine, std::move(identity), std::move(disconnect)),
      statements_(shared.limits(), shared.memory()),
      multi_statements_(multi_statements) {}

void Commands::welcome(const Admission& admission) {
  login_charset_ = admission.charset;
  value_or_throw(session_.set_character_set(describe(login_charset_).name));
  if (!admission.database.empty()) value_or_throw(session_.use_database(admission.database));
  writer_.write(ok_message({.status = status()}, admission.ok_info));
}

void Commands::cancel() {
  cancelled_ = true;
  session_.interrupt();
}

void Commands::run(Command command, std::string_view body) {
  try {
    ByteReader reader(body);
    dispatch(command, reader);
  } catch (const sql::Error& error) {
    writer_.write(error_message(error, results_charset()));
  }
}

void Commands::dispatch(Command command, ByteReader& body) {
  std::string storage;
  switch (command) {
    case Command::query:
      return query(decode_statement(body.rest(), client_charset(), storage));
    case Command::ping:
      return write_ok();
    case Command::init_database:
      value_or_throw(session_.use_database(decode(body.rest(), client_charset(), storage)));
      return write_ok();
    case Command::field_list:
      return list_fields(body);
    case Command::statistics:
      return write_statistics();
    case Command::process_info:
      return query("SHOW PROCESSLIST");
    case Command::process_kill:
      return query(fmt::format("KILL {}", require_id(body)));
    case Command::set_option:
      return set_option(body);
    case Command::reset_connection:
      return reset();
    case Command::prepare:
      return prepare(body.rest());
    case Command::execute:
      return execute(body);
    case Command::send_long_data: {
      const std::uint32_t id = read_id(body);
      const std::size_t parameter = body.integer(2);
      if (!body.failed()) statements_.add_long_data(id, parameter, body.rest());
      return;
    }
    case Command::close_statement:
      return statements_.remove(read_id(body));
    case Command::reset_statement:
      statements_.drop_long_data(statements_.at(require_id(body)));
      return write_ok();
    case Command::fetch:
      throw sql::Error(kNoOpenCursor, fmt::format("The statement ({}) has no open cursor", require_id(body)));
    default:
      throw sql::Error(sql::ErrorCode::unknown_command,
                       fmt::format("Unknown command {}", static_cast<unsigned>(command)));
  }
}

void Commands::query(std::string_view text) {
  do {
    ResultWriter result = result_writer(RowFormat::text);
    const sql::Outcome outcome = value_or_throw(session_.execute(text, multi_statements_, result));
    finish(result, outcome);
    text = outcome.rest;
  } while (!text.empty() && (!writer_.full() || writer_.flush()));
}

void Commands::prepare(std::string_view bytes) {
  std::string storage;
  const sql::Prepared prepared = value_or_throw(session_.prepare(decode_statement(bytes, client_charset(), storage)));
  ResultWriter result = result_writer(RowFormat::binary);
  const std::uint32_t id = statements_.add(prepared);
  writer_.write(prepared_message(id, static_cast<std::uint16_t>(prepared.columns.size()),
                                 static_cast<std::uint16_t>(prepared.parameter_count)));
  const std::vector<sql::ResultColumn> parameters(prepared.parameter_count, {.name = "?", .type = sql::Type::text});
  if (!parameters.empty()) result.define(parameters);
  if (!prepared.columns.empty()) result.define(prepared.columns);
}

void Commands::execute(ByteReader& body) {
  const std::uint32_t id = read_id(body);
  // Flags and an iteration count. A client that asks for a cursor sees that none was opened, and reads the rows.
  body.bytes(5);
  require_whole(body);
  Statement& statement = statements_.at(id);
  const absl::Cleanup drop_long_data = [&] { statements_.drop_long_data(statement); };
  if (statement.long_data_error) throw sql::Error(*statement.long_data_error);
  Parameters parameters;
  value_or_throw(parse_parameters(body.rest(), client_charset(), statement.parameters, parameters));
  ResultWriter result = result_writer(RowFormat::binary);
  finish(result, value_or_throw(session_.execute(statement.prepared, parameters.values, result)));
}

void Commands::list_fields(ByteReader& body) {
  std::string storage;
  const std::string table(decode(body.terminated_or_rest(), client_charset(), storage));
  const std::string_view pattern = decode(body.terminated_or_rest().substr(0, 256), client_charset(), storage);
  for (const sql::ResultColumn& column : value_or_throw(session_.columns_of(table, pattern))) {
    std::string& out = writer_.open();
    append_column_definition(column, results_charset(), out);
    out += '\xFB';  // The default value: NULL.
    writer_.close();
  }
  writer_.write(eof_message({.status = status()}));
}

void Commands::set_option(ByteReader& body) {
  constexpr std::uint64_t kMultiStatementsOn = 0;
  constexpr std::uint64_t kMultiStatementsOff = 1;
  const std::uint64_t option = body.integer(2);
  require_whole(body);
  if (option != kMultiStatementsOn && option != kMultiStatementsOff) {
    throw sql::Error(sql::ErrorCode::unknown_command, fmt::format("Unknown option {}", option));
  }
  multi_statements_ = option == kMultiStatementsOn;
  writer_.write(eof_message({.status = status()}));
}

void Commands::reset() {
  statements_.clear();
  session_.reset();
  // The client goes on using the character set that it logged in with.
  value_or_throw(session_.set_character_set(describe(login_charset_).name));
  write_ok();
}

void Commands::write_statistics() {
  const std::vector<sql::NamedValue> rows = engine_.status();
  const auto number = [&](std::string_view name) {
    const auto row = std::ranges::find(rows, name, &sql::NamedValue::name);
    const std::int64_t* value = row == rows.end() ? nullptr : std::get_if<std::int64_t>(&row->value);
    return value != nullptr ? *value : 0;
  };
  const double rate = static_cast<double>(number("Questions")) / std::max(static_cast<double>(number("Uptime")), 1.0);
  writer_.write(
      fmt::format("Uptime: {}  Threads: {}  Questions: {}  Slow queries: {}  Opens: {}  Flush tables: 0  "
                  "Open tables: {}  Queries per second avg: {:.3f}",
                  number("Uptime"), number("Threads_connected"), number("Questions"), number("Slow_queries"),
                  number("Opened_tables"), number("Open_tables"), rate));
}

void Commands::write_ok() { writer_.write(ok_message({.status = status()})); }

void Commands::finish(ResultWriter& result, const sql::Outcome& outcome) {
  const std::uint16_t more = outcome.rest.empty() ? 0 : server_status::kMoreResults;
  result.finish({.status = static_cast<std::uint16_t>(status() | more), .warnings = outcome.warnings});
}

ResultWriter Commands::result_writer(RowFormat format) {
  if (cancelled_) throw sql::Error(sql::ErrorCode::interrupted, "Query execution was interrupted");
  return {writer_, format, results_charset(), status(), [this] { return session_.interrupted(); }};
}

std::uint16_t Commands::status() const {
  return static_cast<std::uint16_t>((session_.autocommit() ? server_status::kAutocommit : 0) |
                                    (session_.in_transaction() ? server_status::kInTransaction : 0));
}

}  // namespace pinbad::mysql
