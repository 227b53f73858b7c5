#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "mysql/protocol/charset.h"
#include "mysql/protocol/framing.h"
#include "mysql/protocol/messages.h"
#include "mysql/protocol/shared_state.h"
#include "mysql/protocol/transport.h"

namespace pinbad::mysql {

struct Peer {
  std::uint32_t connection_id = 0;
  std::string address;                // "localhost" on the Unix socket.
  std::optional<std::uint16_t> port;  // None on the Unix socket.
  auth::Origin origin = auth::Origin::remote;

  [[nodiscard]] bool on_unix_socket() const { return !port; }
  [[nodiscard]] std::string name() const;  // With the port, if any.
};

// Who has logged in, and what they asked for.
struct Admission {
  auth::Account account;
  std::string database;
  Charset charset = Charset::utf8mb4;
  std::string ok_info;  // For the OK packet, which the caller sends.
};

// The exchange that admits a client: at first, and again at each COM_CHANGE_USER. A step gives nothing if it waits for
// the client's next packet. A refusal is thrown as sql::Error, and ends the connection.
class Login {
 public:
  Login(SharedState& shared, const Peer& peer, Transport& transport, PacketWriter& writer);

  void greet();
  [[nodiscard]] std::optional<Admission> change_user(std::string_view body);
  [[nodiscard]] std::optional<Admission> receive(std::string_view payload);

  [[nodiscard]] std::uint32_t capabilities() const { return capabilities_; }
  [[nodiscard]] bool asked_for_compression() const { return asked_for_compression_; }

 private:
  void start_tls();
  std::optional<Admission> begin(const LoginRequest& request, std::optional<auth::AuthMethod> prepared_for);
  Admission judge(auth::AuthMethod method, std::string_view scramble);
  void wait_out_failures(bool succeeded);
  [[nodiscard]] std::string certificate_proof(const auth::Account& account, auth::AuthMethod method) const;

  SharedState& shared_;
  const Peer& peer_;
  Transport& transport_;
  PacketWriter& writer_;
  std::string nonce_;
  std::uint32_t capabilities_ = 0;  // Those offered, then those agreed.
  bool asked_for_compression_ = false;
  auth::AuthMethod greeting_method_ = auth::AuthMethod::caching_sha2_password;
  std::optional<auth::AuthMethod> switched_to_;  // While the answer to an AuthSwitchRequest is due.
  std::string certificate_fingerprint_;          // Empty without TLS.
  std::string user_;
  std::string database_;
  Charset charset_ = Charset::utf8mb4;
};

}  // namespace pinbad::mysql
