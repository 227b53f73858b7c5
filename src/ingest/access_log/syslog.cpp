#include "ingest/access_log/syslog.h"

#include <utility>

#include "ingest/access_log/scan.h"
#include "pinbad/base/text.h"

namespace pinbad::ingest {
namespace {

constexpr std::string_view kTimestamp = "Mmm dd hh:mm:ss ";

bool starts_with_timestamp(std::string_view text) {
  return text.size() >= kTimestamp.size() && text[3] == ' ' && text[6] == ' ' && text[9] == ':' && text[12] == ':';
}

// After the timestamp: [HOST ]TAG[[PID]]: TEXT
SyslogMessage parse_rfc3164(std::string_view text) {
  std::string_view host;
  std::string_view tag = take_until(text, ' ');
  if (!tag.ends_with(':')) host = std::exchange(tag, take_until(text, ' '));
  return {host, tag.substr(0, std::min(tag.find('['), tag.size() - 1)), text};
}

// After the version: TIME HOST APP PID MSGID STRUCTURED-DATA TEXT, where "-" is an absent part.
SyslogMessage parse_rfc5424(std::string_view text) {
  take_until(text, ' ');
  const std::string_view host = take_until(text, ' ');
  const std::string_view program = take_until(text, ' ');
  take_until(text, ' ');
  take_until(text, ' ');
  while (text.starts_with('[')) take_until_unquoted(text, ']');
  take_until(text, ' ');
  return {host == "-" ? "" : host, program, text};
}

}  // namespace

SyslogMessage parse_syslog(std::string_view datagram) {
  while (datagram.ends_with('\0')) datagram.remove_suffix(1);
  SyslogMessage message{.text = datagram};
  if (std::string_view rest = datagram; take_prefix(rest, "<") && is_digits(take_until(rest, '>'))) {
    message = take_prefix(rest, "1 ")       ? parse_rfc5424(rest)
              : starts_with_timestamp(rest) ? parse_rfc3164(rest.substr(kTimestamp.size()))
                                            : SyslogMessage{.text = rest};
  }
  message.text = trim(without_byte_order_mark(message.text));
  return message;
}

}  // namespace pinbad::ingest
