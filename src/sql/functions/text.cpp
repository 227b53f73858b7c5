#include "pinbad/base/text.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "sql/functions/functions.h"

// Positions and lengths count characters, from 1. A result that is a piece of an argument points into it.
namespace pinbad::sql {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

Value of_size(std::size_t size) { return Value::of_integer(static_cast<std::int64_t>(size)); }

// Takes linear time, which string_view::find does not promise.
std::size_t find(std::string_view text, std::string_view piece, std::size_t from = 0) {
  if (piece.empty()) return from;
  if (from >= text.size()) return kNowhere;
  const void* found = memmem(text.data() + from, text.size() - from, piece.data(), piece.size());
  return found == nullptr ? kNowhere : static_cast<const char*>(found) - text.data();
}

std::string_view first_characters(std::string_view text, std::int64_t count) {
  return text.substr(0, offset_of_character(text, std::max<std::int64_t>(count, 0)));
}

std::string_view last_characters(std::string_view text, std::int64_t count) {
  const auto size = static_cast<std::int64_t>(count_characters(text));
  return text.substr(offset_of_character(text, size - std::clamp<std::int64_t>(count, 0, size)));
}

Value concat(Call& c) {
  c.buffer(0);
  for (std::size_t i = 0; i < c.size(); ++i) c.append(c.text(i));
  return c.buffered();
}

Value concat_with_separator(Call& c) {
  const Value separator = c.eval(0);
  if (separator.is_null()) return {};
  c.buffer(0);
  bool first = true;
  for (std::size_t i = 1; i < c.size(); ++i) {
    const Value piece = c.eval(i);
    if (piece.is_null()) continue;
    if (!std::exchange(first, false)) c.append(separator.text());
    c.append(piece.text());
  }
  return c.buffered();
}

Value substring(Call& c) {
  std::string_view text = c.text(0);
  const std::int64_t start = c.integer(1);
  if (start == 0 || (start < 0 && start < -static_cast<std::int64_t>(count_characters(text))))
    return Value::of_text("");
  text = start > 0 ? text.substr(offset_of_character(text, start - 1)) : last_characters(text, -start);
  return Value::of_text(c.size() > 2 ? first_characters(text, c.integer(2)) : text);
}

Value substring_index(Call& c) {
  const std::string_view text = c.text(0);
  const std::string_view mark = c.text(1);
  Int128 count = c.integer(2);
  if (count == 0 || mark.empty()) return Value::of_text("");
  const bool from_end = count < 0;
  if (from_end) {
    for (std::size_t at = find(text, mark); at != kNowhere; at = find(text, mark, at + mark.size())) ++count;
    if (++count <= 0) return c[0];
  }
  std::size_t at = find(text, mark);
  while (--count > 0 && at != kNowhere) at = find(text, mark, at + mark.size());
  return Value::of_text(from_end ? text.substr(at + mark.size()) : text.substr(0, at));
}

Value replace(Call& c) {
  std::string_view text = c.text(0);
  const std::string_view old = c.text(1);
  if (old.empty()) return c[0];
  c.buffer(text.size());
  for (std::size_t at = 0; (at = find(text, old)) != kNowhere; text.remove_prefix(at + old.size())) {
    c.append(text.substr(0, at));
    c.append(c.text(2));
  }
  c.append(text);
  return c.buffered();
}

Value insert(Call& c) {
  const std::string_view text = c.text(0);
  if (c.integer(1) < 1) return c[0];
  const std::size_t at = offset_of_character(text, c.integer(1) - 1);
  if (at == text.size()) return c[0];
  const std::string_view rest = text.substr(at);
  std::string& out = c.buffer(text.size() + c.text(3).size());
  return Value::of_text(
      out.append(text, 0, at).append(c.text(3)).append(rest, offset_of_character(rest, c.integer(2))));
}

// `text` with each character changed, in `storage`, unless the collation tells all characters apart.
std::string_view folded(std::string_view text, char32_t (*change)(char32_t), Collation collation,
                        std::string& storage) {
  if (collation != Collation::general) return text;
  while (!text.empty()) append_character(change(take_character(text)), storage);
  return storage;
}

// Ignores case but, as in MySQL, finds no 'e' in an 'é'.
Value locate(Call& c, std::string_view piece, std::string_view text, std::int64_t start) {
  if (start < 1 || (start > 1 && std::cmp_greater(start - 1, count_characters(text)))) return of_size(0);
  text = folded(text.substr(offset_of_character(text, start - 1)), upper_case, c.collation, c.buffer(text.size()));
  const auto scratch = c.context.borrow(2 * piece.size());
  std::string storage;
  const std::size_t at = find(text, folded(piece, upper_case, c.collation, storage));
  return of_size(at == kNowhere ? 0 : start + count_characters(text.substr(0, at)));
}

Value find_in_set(Call& c) {
  const auto scratch = c.context.borrow(2 * c.text(0).size());
  std::string storage;
  const std::string_view wanted = folded(c.text(0), general_weight, c.collation, storage);
  const std::string_view list = folded(c.text(1), general_weight, c.collation, c.buffer(c.text(1).size()));
  for (std::size_t start = 0, position = 1; !list.empty() && start <= list.size(); ++position) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    if (list.substr(start, end - start) == wanted) return of_size(position);
    start = end + 1;
  }
  return of_size(0);
}

template <char32_t (*kChange)(char32_t)>
Value change_case(Call& c) {
  if (c.collation == Collation::binary) return c[0];
  std::string& out = c.buffer(c.text(0).size() * 3 / 2);  // A letter of two bytes may have a capital of three.
  return Value::of_text(folded(c.text(0), kChange, Collation::general, out));
}

template <bool kLeading, bool kTrailing>
Value trimmed(Call& c) {
  std::string_view text = c.text(0);
  const std::string_view piece = c.size() > 1 ? c.text(1) : " ";
  while (kLeading && !piece.empty() && text.starts_with(piece)) text.remove_prefix(piece.size());
  while (kTrailing && !piece.empty() && text.ends_with(piece)) text.remove_suffix(piece.size());
  return Value::of_text(text);
}

// Requires room in `out`. Doubles what it has written, since a piece may be one byte of millions.
void append_copies(std::string_view piece, std::size_t bytes, std::string& out) {
  const std::size_t start = out.size();
  out += piece.substr(0, bytes);
  while (out.size() - start < bytes) out.append(out, start, bytes - (out.size() - start));
}

Value repeat(Call& c, std::string_view piece, std::int64_t count) {
  const Int128 bytes = Int128{std::max<std::int64_t>(count, 0)} * piece.size();
  append_copies(piece, static_cast<std::size_t>(bytes), c.buffer(bytes));
  return c.buffered();
}

template <bool kLeft>
Value pad(Call& c) {
  const std::string_view text = c.text(0);
  const std::string_view padding = c.size() > 2 ? c.text(2) : " ";
  if (c.integer(1) < 0) return {};
  const std::int64_t missing = c.integer(1) - static_cast<std::int64_t>(count_characters(text));
  if (missing <= 0) return Value::of_text(first_characters(text, c.integer(1)));
  if (padding.empty()) return {};
  const auto characters = static_cast<std::int64_t>(count_characters(padding));
  const Int128 bytes =
      Int128{missing / characters} * padding.size() + offset_of_character(padding, missing % characters);
  std::string& out = c.buffer(bytes + text.size());
  if (!kLeft) out += text;
  append_copies(padding, static_cast<std::size_t>(bytes), out);
  if (kLeft) out += text;
  return Value::of_text(out);
}

Value reverse(Call& c) {
  std::string_view text = c.text(0);
  std::string& out = c.buffer(text.size());
  while (!text.empty()) {
    const std::size_t last = cut_utf8(text, text.size() - 1).size();
    out += text.substr(last);
    text = text.substr(0, last);
  }
  return Value::of_text(out);
}

Value quote(Call& c) {
  const Value value = c.eval(0);
  if (value.is_null()) return Value::of_text("NULL");
  std::string& out = c.buffer(2 * value.text().size() + 2) += '\'';
  for (const char character : value.text()) {
    if (character == '\\' || character == '\'' || character == '\0' || character == '\x1A') out += '\\';
    out += character == '\0' ? '0' : character == '\x1A' ? 'Z' : character;
  }
  return Value::of_text(out += '\'');
}

Value string_compare(Call& c) {
  return Value::of_integer(std::clamp(compare_text(c.text(0), c.text(1), c.collation), -1, 1));
}

using enum Type;
using enum Function::Traits;

constexpr auto kFunctions = std::to_array<Function>({
    {"concat", "t*", text, concat},
    {"concat_ws", "tt*", text, concat_with_separator, nullptr, lazy},
    {"length|octet_length", "t", integer, [](Call& c) { return of_size(c.text(0).size()); }},
    {"bit_length", "t", integer, [](Call& c) { return of_size(8 * c.text(0).size()); }},
    {"char_length|character_length", "t", integer,
     [](Call& c) {
       return of_size(c.collation == Collation::binary ? c.text(0).size() : count_characters(c.text(0)));
     }},
    {"left", "ti", text, [](Call& c) { return Value::of_text(first_characters(c.text(0), c.integer(1))); }},
    {"right", "ti", text, [](Call& c) { return Value::of_text(last_characters(c.text(0), c.integer(1))); }},
    {"substring|substr|mid", "ti[i", text, substring},
    {"substring_index", "tti", text, substring_index},
    {"replace", "ttt", text, replace},
    {"insert", "tiit", text, insert},
    {"instr", "tt", integer, [](Call& c) { return locate(c, c.text(1), c.text(0), 1); }},
    {"locate|position", "tt[i", integer,
     [](Call& c) { return locate(c, c.text(0), c.text(1), c.size() > 2 ? c.integer(2) : 1); }},
    {"find_in_set", "tt", integer, find_in_set},
    {"lower|lcase", "t", text, change_case<lower_case>},
    {"upper|ucase", "t", text, change_case<upper_case>},
    {"trim", "t[t", text, trimmed<true, true>},
    {"ltrim", "t[t", text, trimmed<true, false>},
    {"rtrim", "t[t", text, trimmed<false, true>},
    {"repeat", "ti", text, [](Call& c) { return repeat(c, c.text(0), c.integer(1)); }},
    {"space", "i", text, [](Call& c) { return repeat(c, " ", c.integer(0)); }},
    {"lpad", "ti[t", text, pad<true>},
    {"rpad", "ti[t", text, pad<false>},
    {"reverse", "t", text, reverse},
    {"quote", "t", text, quote, nullptr, lazy},
    {"strcmp", "tt", integer, string_compare},
});

}  // namespace

std::span<const Function> text_functions() { return kFunctions; }

}  // namespace pinbad::sql
