#include "pinbad/web/server.h"

#include <algorithm>
#include <tuple>

#include "web/access.h"
#include "web/page.h"
#include "web/query.h"

namespace pinbad::web {
namespace {

using sql::ErrorCode;

constexpr http::Header kChallenge{"WWW-Authenticate", R"(Basic realm="pinbad", charset="UTF-8")"};

http::ServerOptions with_limits(const Options& options) {
  return {.port = options.port,
          .address = options.address,
          .timeout = std::chrono::seconds(30),
          .keep_alive = true,
          .body_bytes_max = 256 * kKiB,
          .connections_max = 256,
          .body_memory = 2 * kAnswerBytesMax};
}

http::Response json_response(unsigned status, std::string body) {
  return {status, "application/json", std::move(body), {{"Cache-Control", "no-store"}}};
}

http::Response refusal(unsigned status, ErrorCode code, const std::string& message) {
  http::Response response = json_response(status, error_json({code, message}));
  if (status == 401) response.headers.push_back(kChallenge);
  return response;
}

http::Response response_to(const sql::Error& error) {
  const std::string message = error.what();
  switch (error.code()) {
    case ErrorCode::needs_admin:
    case ErrorCode::read_only_table:
      return refusal(403, error.code(), message + " (/query is read-only for every account)");
    case ErrorCode::cannot_kill:
      return refusal(403, error.code(), message);
    case ErrorCode::out_of_memory:
    case ErrorCode::interrupted:
    case ErrorCode::timed_out:
      return refusal(503, error.code(), message);
    default:
      return refusal(400, error.code(), message);
  }
}

// Each request is a session of its own, which is never an admin's.
http::Response query(const http::Request& request, const Inputs& inputs, Login& login) {
  if (is_cross_origin(request)) {
    return refusal(403, ErrorCode::access_denied, "Access denied: the request comes from a page of another origin");
  }
  const auto user = login.admit(request);
  if (!user) return refusal(401, ErrorCode::access_denied, user.error());

  sql::Session session(inputs.engine, {inputs.engine.next_connection_id(), *user, request.peer.name()}, {});
  const std::stop_callback on_hangup(request.abandoned, [&session] { session.close(); });
  std::ignore = session.use_database(inputs.database);  // If it has been dropped, statements that need it say so.
  auto answer = answer_query(request.body, session, inputs.query_memory);
  return answer ? json_response(200, std::move(*answer)) : response_to(answer.error());
}

// The document holds no data, but asking there makes a browser log in once, before the statements that it sends at
// once.
void require_login(http::Route& route, const std::shared_ptr<Login>& login) {
  route.execution = http::Execution::parallel;  // A login may wait.
  route.respond = [login, respond = std::move(route.respond)](const http::Request& request) -> http::Response {
    const auto user = login->admit(request);
    return user ? respond(request)
                : http::Response{.status = 401, .body = user.error() + "\n", .headers = {kChallenge}};
  };
}

// The check comes before any other, so that a browser is never asked for a password in the clear.
void require_tls_if_set(http::Route& route, const auth::Realm& realm) {
  route.respond = [&realm, respond = std::move(route.respond)](const http::Request& request) {
    if (request.over_tls || realm.security().tls_mode != auth::TlsMode::required) return respond(request);
    return refusal(403, ErrorCode::tls_required, "require_secure_transport is on: use https:// on this same port");
  };
}

std::shared_ptr<ssl_ctx_st> tls_context(auth::Realm& realm, const Log& log) {
  if (realm.security().tls_mode == auth::TlsMode::off) return nullptr;
  const auto context = realm.tls_context();
  if (context) return {*context, (*context)->handle()};
  log.error(context.error());
  return nullptr;
}

}  // namespace

std::expected<Server, std::string> Server::listen(const Options& options, const Inputs& inputs, const Log& log) {
  auto http = http::Server::listen(with_limits(options), {"the page", "web_address", "web_port"}, inputs.clock, log);
  if (!http) return std::unexpected(std::move(http).error());

  const auto login = std::make_shared<Login>(inputs.realm, inputs.clock, log);
  http::Site site{.routes = page_routes()};
  require_login(*std::ranges::find(site.routes, "/", &http::Route::path), login);
  site.routes.push_back({"/query", [=](const http::Request& request) { return query(request, inputs, *login); },
                         http::Execution::parallel, "POST"});
  for (http::Route& route : site.routes) require_tls_if_set(route, inputs.realm);
  site.refuse = [](unsigned status, const std::string& reason) {
    if (status == 503) return refusal(status, ErrorCode::too_many_connections, reason);
    return refusal(status, status == 413 ? ErrorCode::packet_too_large : ErrorCode::general, reason);
  };
  site.tls_context = [&realm = inputs.realm, log] { return tls_context(realm, log); };
  return Server(std::move(*http), std::move(site));
}

}  // namespace pinbad::web
