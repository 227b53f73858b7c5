#include "mysql/protocol/connection.h"

#include <limits>
#include <utility>

#include <fmt/format.h>

namespace pinbad::mysql {

using Status = PacketReader::Status;

Connection::Connection(SharedState& shared, sql::Engine& engine, Peer peer, Transport& transport,
                       std::function<void()> disconnect)
    : shared_(shared),
      engine_(engine),
      peer_(std::move(peer)),
      disconnect_(std::move(disconnect)),
      reader_(shared.memory()),
      writer_(transport),
      login_(shared, peer_, transport, writer_) {}

Connection::~Connection() {
  if (!said_goodbye_) ++(has_logged_in_ ? shared_.counters().aborted_clients : shared_.counters().aborted_connects);
}

void Connection::greet() {
  login_.greet();
  expect_next();
}

std::size_t Connection::bytes_wanted() const {
  return has_logged_in_ ? std::numeric_limits<std::size_t>::max() : reader_.bytes_wanted();
}

void Connection::receive(std::string_view input) {
  while (open() && !input.empty()) {
    Status status = reader_.feed(input);
    // Before login, an oversized packet is refused without reading it: the client may not even speak this protocol.
    if (phase_ == Phase::login && reader_.discarding()) status = Status::too_large;
    if (status == Status::incomplete) return;
    ++packets_received_;
    writer_.set_sequence(reader_.next_sequence());
    try {
      handle(status);
    } catch (const sql::Error& error) {
      refuse(error);
    }
    expect_next();
  }
}

void Connection::cancel() {
  const std::scoped_lock lock(commands_mutex_);
  if (commands_) commands_->cancel();
}

void Connection::handle(Status status) {
  if (status != Status::complete) throw packet_error(status);
  if (phase_ == Phase::login) {
    continue_login(login_.receive(reader_.payload()));
  } else {
    handle_command(reader_.payload());
  }
}

void Connection::handle_command(std::string_view payload) {
  if (!std::exchange(had_command_, true) && login_.asked_for_compression() && is_compressed(payload)) {
    compresses_ = true;
    throw sql::Error(sql::ErrorCode::bad_handshake, "pinbad does not support compression: turn it off in the client");
  }
  if (payload.empty()) throw sql::Error(kMalformedPacket, "Malformed communication packet: it is empty");
  const auto command = static_cast<Command>(payload[0]);
  payload.remove_prefix(1);
  if (command == Command::quit) {
    said_goodbye_ = true;
    phase_ = Phase::closed;
  } else if (command == Command::change_user) {
    if (payload.size() > kLoginBytesMax) throw sql::Error(kMalformedPacket, "The request to change user is too long");
    phase_ = Phase::login;
    continue_login(login_.change_user(payload));
  } else {
    commands_->run(command, payload);
  }
}

void Connection::continue_login(const std::optional<Admission>& admission) {
  if (!admission) return;
  sql::Identity identity{peer_.connection_id, admission->account.name, peer_.name(), admission->account.admin};
  const bool multi_statements = (login_.capabilities() & capability::kMultiStatements) != 0;
  {
    const std::scoped_lock lock(commands_mutex_);
    commands_.reset();  // The old session must end first, since the new one has the same id.
    commands_ =
        std::make_unique<Commands>(shared_, engine_, std::move(identity), disconnect_, writer_, multi_statements);
  }
  commands_->welcome(*admission);
  phase_ = Phase::commands;
  has_logged_in_ = true;
}

void Connection::refuse(const sql::Error& error) {
  const bool denied = error.code() == sql::ErrorCode::access_denied;
  if (denied) ++shared_.counters().access_denied;
  shared_.warn(denied ? Warning::access_denied : Warning::bad_packet,
               fmt::format("Closed the SQL connection from {}: {}", peer_.name(), error.what()));
  const std::string message = error_message(error, Charset::utf8mb4);
  compresses_ ? writer_.write_frame(compressed_reply_frame(message)) : writer_.write(message);
  phase_ = Phase::closed;
}

void Connection::expect_next() {
  // Frees the last packet's memory for others before the flush, which may wait long.
  if (phase_ == Phase::login) {
    reader_.expect(writer_.next_sequence(), kLoginBytesMax);
  } else {
    reader_.expect(0, shared_.limits().max_allowed_packet);
  }
  if (!writer_.flush()) phase_ = Phase::closed;
}

sql::Error Connection::packet_error(Status status) const {
  if (phase_ == Phase::login) {
    return {sql::ErrorCode::bad_handshake, "Bad handshake: this is not a login in the MySQL protocol"};
  }
  if (status == Status::out_of_order) return {kPacketsOutOfOrder, "Got packets out of order"};
  if (status == Status::too_large) {
    return {sql::ErrorCode::packet_too_large, fmt::format("Got a packet bigger than 'max_allowed_packet' bytes ({})",
                                                          shared_.limits().max_allowed_packet)};
  }
  return {sql::ErrorCode::out_of_memory,
          "Out of memory for a command of this size while others are in progress (connection_memory); try again"};
}

}  // namespace pinbad::mysql
