#include "ingest/access_log/layout_reader.h"

#include <bit>
#include <cmath>

#include "ingest/scan.h"
#include "pinbad/base/text.h"
#include "pinbad/base/text_word.h"

namespace pinbad::ingest {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_escaped(std::string_view line, std::size_t at) {
  std::size_t backslashes = 0;
  while (backslashes < at && line[at - backslashes - 1] == '\\') ++backslashes;
  return backslashes % 2 == 1;
}

// Many values are a few bytes long, and end before a call of memchr() would have begun to look.
std::size_t find_byte(std::string_view line, char byte) {
  if (line.size() < 8) return line.find(byte);
  const std::uint64_t difference = load_word(line.data()) ^ static_cast<unsigned char>(byte) * kEachByte;
  const std::uint64_t zeros = (difference - kEachByte) & ~difference & kTopBits;
  return zeros != 0 ? std::countr_zero(zeros) / 8 : line.find(byte, 8);
}

// Where `fixed`, which is not empty, next comes with no backslash to escape it, from the byte `at` on that begins it.
std::size_t find_fixed_text(std::string_view line, std::string_view fixed, std::size_t at) {
  for (; at != kNowhere && fixed.size() <= line.size() - at; at = line.find(fixed[0], at + 1)) {
    std::size_t same = 1;
    while (same < fixed.size() && line[at + same] == fixed[same]) ++same;
    if (same == fixed.size() && (fixed[0] != '"' || !is_escaped(line, at))) return at;
  }
  return kNowhere;
}

bool is_inside_list(std::string_view line, std::size_t at) {
  const std::string_view before = line.substr(0, at);
  return line[at] == ' ' && (before.ends_with(',') || before.ends_with(" :") || line.substr(at).starts_with(" : "));
}

// Where the value that `line` starts with ends; kNowhere if the text that should follow it does not come.
std::size_t end_of_value(const LineLayout::Value& value, std::string_view line, std::size_t phrase_spaces = 0) {
  using enum LineLayout::Shape;
  const std::string_view after = value.after;
  if (after.empty()) [[unlikely]] {
    if (value.shape == until_path) return line.find('/');
    // The last value of a line ends with it. A number ends at a space too, so that what follows shows as unread.
    const bool is_number = value.use == LineLayout::Use::status || value.use == LineLayout::Use::bytes ||
                           value.use == LineLayout::Use::duration;
    const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
    return is_number ? std::ranges::find_if(line, is_blank) - line.begin() : line.size();
  }
  std::size_t at = find_byte(line, after[0]);
  if (value.shape == text && value.inner_separators == 0) [[likely]] {
    return find_fixed_text(line, after, at);
  }

  const std::size_t inner = value.shape == phrase ? phrase_spaces : value.inner_separators;
  for (std::size_t left = inner; left > 0 && at != kNowhere; --left) at = line.find(after[0], at + 1);
  at = find_fixed_text(line, after, at);
  while (value.shape == list && at != kNowhere && is_inside_list(line, at)) {
    at = find_fixed_text(line, after, line.find(after[0], at + 1));
  }
  return value.shape == digits && !is_digits(line.substr(0, at)) ? kNowhere : at;
}

// nginx and Apache write \xNN, and C's escapes or JSON's.
void append_unescaped(std::string_view text, std::string& out) {
  while (!text.empty()) {
    out += take_until(text, '\\');
    if (text.empty()) return;
    std::string_view rest = text;
    const bool is_code = take_prefix(rest, "x") || take_prefix(rest, "u00");
    if (const std::optional<char> byte = is_code ? take_hex_byte(rest) : std::nullopt) {
      out += *byte;
      text = rest;
      continue;
    }
    const std::size_t control = std::string_view("bfnrtv").find(text.front());
    out += control == kNowhere ? text.front() : "\b\f\n\r\t\v"[control];
    text.remove_prefix(1);
  }
}

}  // namespace

bool LayoutReader::skip(const LineLayout& layout, std::string_view& line) {
  std::string_view rest = line;
  if (!take_prefix(rest, layout.before)) return false;
  for (const LineLayout::Value& value : layout.values) {
    const std::size_t end = end_of_value(value, rest);
    if (end == kNowhere) return false;
    rest.remove_prefix(end + value.after.size());
  }
  line = rest;
  return true;
}

bool LayoutReader::take_values(const LineLayout& layout, std::string_view& line, std::size_t phrase_spaces) {
  if (!take_prefix(line, layout.before)) return false;
  has_value_.reset();
  std::string& date = storage_[static_cast<std::size_t>(Use::date_piece)];
  date.clear();
  std::string_view rest = line;
  for (const LineLayout::Value& value : layout.values) {
    std::size_t end = end_of_value(value, rest, phrase_spaces);
    std::size_t next = end + value.after.size();
    if (end == kNowhere) [[unlikely]] {
      // If the last value is empty, the space before it has been trimmed from the line.
      const bool is_trimmed = trim(value.after).empty() && &value + 1 == &layout.values.back() &&
                              layout.values.back().after.empty() && layout.values.back().use == Use::nothing;
      if (!is_trimmed) return false;
      next = end = rest.size();
    }
    const std::string_view text(rest.data(), end);
    rest.remove_prefix(next);
    if (value.use == Use::nothing) continue;
    if (!text.empty() && text != "-") {
      values_[static_cast<std::size_t>(value.use)] = text;
      has_value_[static_cast<std::size_t>(value.use)] = true;
    }
    if (value.use == Use::date_piece) date.append(text).push_back(' ');
    if (value.use == Use::status && text.size() != 3 && text != "-" && text != "0") return false;
  }
  line = rest;
  return true;
}

[[gnu::noinline]] std::string_view LayoutReader::unescaped(Use use) {
  std::string& storage = storage_[static_cast<std::size_t>(use)];
  storage.clear();
  append_unescaped(raw(use), storage);
  return storage;
}

// False if the line has something else where its date should be.
bool LayoutReader::read_date(const LineLayout& layout, LogFields& fields) {
  if (!raw(Use::unix_time).empty()) {
    fields.ended = from_unix_time(to_number(raw(Use::unix_time)).value_or(0));
  } else if (!raw(Use::date).empty()) {
    fields.ended = dates_.read(raw(Use::date));
  } else if (!layout.date_format.empty()) {
    fields.ended = dates_.read_as(layout.date_format, storage_[static_cast<std::size_t>(Use::date_piece)]);
  }
  if (!fields.ended) return raw(Use::date).empty() || is_digits(raw(Use::date).substr(0, 2));
  if (const std::string_view digits = raw(Use::date_fraction); is_digits(digits)) {
    const WallTime whole = round_down(*fields.ended, std::chrono::seconds(1));
    fields.ended = end_of(whole, to_number(digits).value_or(0) / std::pow(10, digits.size()));
  }
  if (layout.dates_the_start && fields.seconds) fields.ended = end_of(*fields.ended, *fields.seconds);
  return true;
}

// A phrase is the longest that leaves the rest of the line readable.
[[gnu::flatten]] bool LayoutReader::read(const LineLayout& layout, std::string_view line, LogFields& fields,
                                         RequestBuilder& request) {
  constexpr std::ptrdiff_t kPhraseSpacesMax = 64;
  for (auto spaces = layout.has_phrase ? std::min(std::ranges::count(line, ' '), kPhraseSpacesMax) : 0; spaces >= 0;
       --spaces) {
    std::string_view rest = line;
    if (take_values(layout, rest, static_cast<std::size_t>(spaces)) && interpret(layout, fields, request)) {
      fields.unread = rest;
      return true;
    }
  }
  return false;
}

// False, with nothing added to `request`, if a value is not what its place calls for.
bool LayoutReader::interpret(const LineLayout& layout, LogFields& fields, RequestBuilder& request) {
  const auto number = [this](Use use) { return raw(use).empty() ? 0 : to_number(raw(use)).value_or(NAN); };
  const double status = number(Use::status);
  const double bytes = number(Use::bytes);
  const double duration = number(Use::duration);
  if (std::isnan(status) || std::isnan(duration) || bytes != std::floor(bytes)) return false;

  // Assigning a whole LogFields would clear it first, which takes as long as all of this.
  fields.host = text(Use::host);
  fields.server = text(Use::server);
  fields.schema = raw(Use::schema);
  fields.route = text(Use::route);
  fields.uri = text(Use::uri);
  fields.method = raw(Use::method);
  fields.id = {};
  fields.seconds.reset();
  fields.ended.reset();
  fields.status = status;
  fields.bytes = bytes;
  fields.memory = 0;
  fields.grpc_status = raw(Use::grpc_status);
  fields.content_type = text(Use::content_type);
  if (!raw(Use::duration).empty()) fields.seconds = duration * layout.duration_unit;
  if (!read_date(layout, fields)) return false;
  fields.set_request_line(text(Use::request_line));
  if (raw(Use::upstream_times).empty() && raw(Use::server_timing).empty()) return true;
  request.add_upstream(
      {.addresses = layout.has_upstream_addresses ? std::optional(raw(Use::upstream_addresses)) : std::nullopt,
       .times = raw(Use::upstream_times),
       .server_timing = text(Use::server_timing),
       .cache_status = raw(Use::cache_status)});
  return true;
}

}  // namespace pinbad::ingest
