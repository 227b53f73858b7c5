#include "ingest/access_log/decoder.h"

#include "ingest/access_log/syslog.h"

namespace pinbad::ingest {
namespace {

// Tells from its looks where a line that cannot be read comes from.
std::unexpected<Fault> explain(const SyslogMessage& message) {
  if (message.text.contains("] \"")) {
    return fault(Drop::missing_time,
                 "nginx's default format, combined, has no time; use the log_format of conf/nginx/pinbad.conf");
  }
  if (message.program == "haproxy") {
    if (message.text.starts_with("Connect from "))
      return fault(Drop::missing_time, "HAProxy's default format has no time; add `option httplog`");
    return fault(Drop::not_a_request,
                 "a message of HAProxy's own, or a connection without `mode http` and `option httplog`");
  }
  return fault(Drop::unknown_format,
               "neither JSON nor HAProxy's httplog; Caddy needs `format json`, and Pinba packets go to pinba_port");
}

}  // namespace

Decoded AccessLogDecoder::decode(std::string_view datagram) {
  if (datagram.size() > kMessageBytesMax) return fault(Drop::too_large, "larger than a UDP datagram");
  const SyslogMessage message = parse_syslog(datagram);
  if (message.text.empty()) return fault(Drop::empty, "the line is empty");
  request_.clear();
  auto fields =
      message.text.starts_with('{') ? json_.read(message.text, request_) : haproxy_.read(message.text, request_);
  if (!fields)
    return fields.error().reason == Drop::unknown_format ? explain(message) : std::unexpected(fields.error());
  if (fields->host.empty()) fields->host = message.host;
  return request_.finish(*fields);
}

}  // namespace pinbad::ingest
