#include "ingest/access_log/json.h"

#include <iterator>
#include <optional>

#include <fmt/format.h>

#include "ingest/access_log/scan.h"
#include "pinbad/base/quoted_text.h"

namespace pinbad::ingest {
namespace {

using simdjson::SUCCESS;
using Value = simdjson::simdjson_result<simdjson::dom::element>;  // An error if its key is absent.

Value as_value(simdjson::dom::element element) { return simdjson::dom::element(element); }

// A number may be quoted, as all of nginx's are.
std::optional<double> number_of(Value value) {
  if (std::string_view text; value.get(text) == SUCCESS) return to_number(text);
  if (double number = 0; value.get(number) == SUCCESS) return number;
  return std::nullopt;
}

// These two do nothing for a value of another kind.
void for_each_member(Value value, auto visit) {
  simdjson::dom::object object;
  if (value.get(object) != SUCCESS) return;
  for (auto [key, member] : object) visit(key, as_value(member));
}

void for_each_item(Value value, auto visit) {
  simdjson::dom::array array;
  if (value.get(array) != SUCCESS) return;
  for (simdjson::dom::element item : array) visit(as_value(item));
}

// nginx puts ", " between tries and " : " between internal redirects. An address may hold a bare colon or comma.
std::string_view take_upstream(std::string_view& list) {
  const std::size_t end = std::min(list.find(", "), list.find(" : "));
  const std::string_view taken = list.substr(0, end);
  list.remove_prefix(taken.size());
  if (!take_prefix(list, ", ")) take_prefix(list, " : ");
  return taken;
}

void add_upstreams(std::string_view addresses, std::string_view times, RequestBuilder& request) {
  // The count is bounded because each search may run to the end of the list.
  for (std::size_t tries = 0; tries <= RequestBuilder::kTimersMax && !addresses.empty(); ++tries) {
    const std::string_view address = take_upstream(addresses);
    if (const auto seconds = to_number(take_upstream(times))) request.add_hit("upstream", address, *seconds);
  }
}

}  // namespace

std::expected<LogFields, Fault> JsonReader::read(std::string_view line, RequestBuilder& request) {
  spelled_count_ = 0;
  const auto object = parse(line);
  if (!object) return std::unexpected(object.error());
  return read_own(*object, request);
}

std::expected<JsonReader::Object, Fault> JsonReader::parse(std::string_view line) {
  Object object;
  simdjson::error_code error = parser_.parse(line.data(), line.size()).get(object);
  if (error == simdjson::UTF8_ERROR) {
    // nginx passes on whatever bytes a visitor sends. They become \xNN, as they do in a Pinba packet.
    repaired_.clear();
    append_as_quoted_utf8(line, repaired_);
    error = parser_.parse(repaired_.data(), repaired_.size()).get(object);
  }
  if (error == SUCCESS) return object;
  if (error == simdjson::NUMBER_ERROR) return fault(Drop::bad_json, "a number is malformed or too large");
  if (error == simdjson::DEPTH_ERROR) return fault(Drop::bad_json, "it is nested more than 1,024 deep");
  return fault(Drop::bad_json,
               "not one JSON object, or cut short; nginx's log_format needs escape=json, and every value in quotes");
}

// Inlined, comparing a key and taking a string are a few instructions each, and no calls.
[[gnu::flatten]] std::expected<LogFields, Fault> JsonReader::read_own(Object line, RequestBuilder& request) {
  LogFields fields;
  std::optional<double> seconds;
  std::string_view addresses;
  std::string_view times;
  std::string_view timing;
  for (auto [key, element] : line) {
    const Value value = as_value(element);
    // clang-format off
    if      (key == "host")    fields.host = text_of(value);
    else if (key == "server")  fields.server = text_of(value);
    else if (key == "schema")  fields.schema = text_of(value);
    else if (key == "route")   fields.route = text_of(value);
    else if (key == "uri")     fields.uri = text_of(value);
    else if (key == "time")    seconds = number_of(value);
    else if (key == "status")  fields.status = number_of(value).value_or(0);
    else if (key == "bytes")   fields.bytes = number_of(value).value_or(0);
    else if (key == "memory")  fields.memory = number_of(value).value_or(0);
    else if (key == "up")      addresses = text_of(value);
    else if (key == "up_time") times = text_of(value);
    else if (key == "timing")  timing = text_of(value);
    else if (key == "method")  request.add_tag("method", text_of(value));
    else if (key == "tags")    for_each_member(value, [&](auto name, Value tag) { request.add_tag(name, text_of(tag)); });
    else if (key == "timers")  for_each_item(value, [&](Value timer) { read_timer(timer, request); });
    else if (key == "logger" && text_of(value).starts_with("http.log.access")) return read_caddy(line, request);
    // clang-format on
  }
  if (!seconds && line["level"].error() == SUCCESS && line["msg"].error() == SUCCESS) {
    return fault(Drop::not_a_request, "a message of Caddy's own; only a site's `log` has requests");
  }
  if (!seconds) return fault(Drop::missing_time, "the line has no \"time\" that is a number of seconds");
  fields.seconds = *seconds;
  add_upstreams(addresses, times, request);
  request.add_server_timing(timing);
  return fields;
}

void JsonReader::read_timer(Value timer, RequestBuilder& request) {
  for_each_member(timer["tags"], [&](auto name, Value tag) { request.add_timer_tag(name, text_of(tag)); });
  request.end_timer(number_of(timer["time"]).value_or(0), number_of(timer["hits"]).value_or(1));
}

[[gnu::noinline]] std::expected<LogFields, Fault> JsonReader::read_caddy(Object line, RequestBuilder& request) {
  const std::optional<double> seconds = number_of(line["duration"]);
  if (!seconds)
    return fault(Drop::missing_time, "Caddy's \"duration\" is not a number of seconds; leave duration_format unset");
  request.clear();  // Of what earlier keys were taken for.
  const Value asked = line["request"];
  const Value headers = line["resp_headers"];
  request.add_tag("method", text_of(asked["method"]));
  for_each_item(headers["Server-Timing"], [&](Value header) { request.add_server_timing(text_of(header)); });
  return LogFields{.server = text_of(asked["host"]),
                   .schema = asked["tls"].get_object().error() == SUCCESS ? "https" : "http",
                   .route = text_of(headers["X-Route"].at(0)),
                   .uri = text_of(asked["uri"]),
                   .seconds = *seconds,
                   .status = number_of(line["status"]).value_or(0),
                   .bytes = number_of(line["size"]).value_or(0)};
}

std::string_view JsonReader::text_of(const Value& value) {
  std::string_view text;
  return value.get(text) == SUCCESS ? text : spell_out(value);
}

[[gnu::noinline]] std::string_view JsonReader::spell_out(const Value& value) {
  if (bool truth = false; value.get(truth) == SUCCESS) return truth ? "true" : "false";
  const auto spell = [this](auto number) -> std::string_view {
    if (spelled_count_ == spelled_numbers_.size()) spelled_numbers_.emplace_back();
    std::string& text = spelled_numbers_[spelled_count_++];
    text.clear();
    fmt::format_to(std::back_inserter(text), "{}", number);
    return text;
  };
  if (std::int64_t whole = 0; value.get(whole) == SUCCESS) return spell(whole);
  if (double number = 0; value.get(number) == SUCCESS) return spell(number);
  return {};
}

}  // namespace pinbad::ingest
