#include "ingest/access_log/haproxy.h"

#include <charconv>

#include "ingest/access_log/scan.h"

namespace pinbad::ingest {
namespace {

// In seconds. Negative for a stage that the request did not reach.
struct Stages {
  double request, queue, connect, response, total;
};

std::optional<Stages> parse_stages(std::string_view milliseconds) {
  Stages stages{};
  for (double* stage : {&stages.request, &stages.queue, &stages.connect, &stages.response, &stages.total}) {
    const std::optional<double> number = to_number(take_until(milliseconds, '/'));
    if (!number) return std::nullopt;
    *stage = *number / 1000;
  }
  return stages;
}

// HAProxy writes bytes that would disturb the line as #XX.
std::string_view unescape(std::string_view text, std::string& storage) {
  for (storage.clear(); !text.empty();) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text[0] == '#' &&
                         std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
    storage += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return storage;
}

}  // namespace

std::expected<LogFields, Fault> HaproxyReader::read(std::string_view line, RequestBuilder& request) {
  take_until(line, ' ');
  const std::string_view date = take_until(line, ' ');
  std::string_view frontend = take_until(line, ' ');
  const std::string_view server = take_until(line, ' ');
  const std::optional<Stages> stages = parse_stages(take_until(line, ' '));
  if (!stages || !date.starts_with('[')) return fault(Drop::unknown_format, "not HAProxy's httplog");

  LogFields fields{.schema = frontend.ends_with('~') ? "https" : "http", .seconds = stages->total};
  if (frontend.ends_with('~')) frontend.remove_suffix(1);
  fields.server = frontend;
  fields.status = to_number(take_until(line, ' ')).value_or(0);
  fields.bytes = to_number(take_until(line, ' ')).value_or(0);
  if (stages->queue > 0) request.add_hit("queue", "", stages->queue);
  if (stages->connect >= 0 && stages->response >= 0)
    request.add_hit("upstream", server, stages->connect + stages->response);

  constexpr int kUnusedWords = 5;  // Two cookies, the state, the connections and the queues.
  for (int word = 0; word < kUnusedWords; ++word) take_until(line, ' ');
  const std::string_view captures = take_until(line, '"');
  if (line.empty())
    return fault(Drop::cut_short, "the line ends before its request; put `len 4096` in HAProxy's `log`");

  // Captures have no names, so conf/haproxy marks its own.
  constexpr std::string_view kMark = "{pinbad|";
  if (const std::size_t mark = captures.rfind(kMark); mark != std::string_view::npos) {
    std::string_view values = captures.substr(mark + kMark.size());
    values = values.substr(0, values.find('}'));
    fields.route = unescape(take_until(values, '|'), route_);
    request.add_server_timing(unescape(take_until(values, '|'), timing_));
  }

  std::string_view request_line = take_until(line, '"');  // A short `len` cuts off the closing quote.
  const std::string_view method = take_until(request_line, ' ');
  fields.uri = unescape(take_until(request_line, ' '), uri_);
  if (!fields.uri.empty()) request.add_tag("method", method);  // Otherwise it is <BADREQ>.
  return fields;
}

}  // namespace pinbad::ingest
