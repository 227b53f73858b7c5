#include "ingest/files/packed_request.h"

#include <array>
#include <bit>
#include <cstring>

#include "ingest/names/path.h"
#include "pinbad/base/varint.h"

namespace pinbad::ingest {
namespace {

using NumberWords = std::array<std::uint32_t, sizeof(pool::RequestNumbers) / sizeof(std::uint32_t)>;

auto texts_of(auto& decoded) {
  auto& request = decoded.request;
  return std::array{&request.hostname, &request.server_name, &request.script_name, &request.schema,
                    &decoded.uri,      &decoded.method,      &decoded.id};
}

// Of a text, or of a span.
char* put_items(char* out, const auto& items) {
  out = put_varint(out, items.size());
  if (items.empty()) return out;
  std::memcpy(out, items.data(), std::span(items).size_bytes());
  return out + std::span(items).size_bytes();
}

std::string_view take_text(const char*& in) {
  const std::size_t size = take_varint(in);
  return {std::exchange(in, in + size), size};
}

template <typename T>
std::span<const T> take_items(const char*& in, std::vector<T>& items) {
  items.resize(take_varint(in));
  if (!items.empty())
    std::memcpy(items.data(), std::exchange(in, in + items.size() * sizeof(T)), items.size() * sizeof(T));
  return items;
}

}  // namespace

[[gnu::flatten]] std::string_view RequestPacker::pack(const DecodedRequest& decoded, std::size_t source) {
  const pool::NewRequest& request = decoded.request;
  constexpr std::size_t kNumbersMax = 32 * kVarintBytesMax<std::uint64_t>;
  std::size_t bytes_max =
      kNumbersMax + request.tags.size_bytes() + request.timers.size_bytes() + request.timer_tags.size_bytes();
#pragma GCC unroll 16
  for (const std::string_view* text : texts_of(decoded)) bytes_max += text->size();
  for (const std::string_view word : request.words) bytes_max += kVarintBytesMax<std::size_t> + word.size();
  if (bytes_.size() < bytes_max) bytes_.resize(bytes_max);

  char* out = put_varint(bytes_.data(), source);
  out = put_varint(put_varint(out, decoded.times_zeroed), decoded.timers_ignored);
#pragma GCC unroll 16
  for (const std::uint32_t word : std::bit_cast<NumberWords>(request.numbers)) out = put_varint(out, word);
#pragma GCC unroll 16
  for (const std::string_view* text : texts_of(decoded)) {
    // The query is most of a URI, and is never used. Its first byte stays, so that the URI cannot become empty.
    out = put_items(out, text == &decoded.uri ? text->substr(0, without_query(*text).size() + 1) : *text);
  }
  out = put_varint(out, request.words.size());
  for (const std::string_view word : request.words) out = put_items(out, word);
  out = put_items(put_items(put_items(out, request.tags), request.timers), request.timer_tags);
  return {bytes_.data(), out};
}

[[gnu::flatten]] RequestPacker::Unpacked& RequestPacker::unpack(std::string_view bytes) {
  DecodedRequest& decoded = unpacked_.decoded;
  const char* in = bytes.data();
  unpacked_.source = take_varint(in);
  decoded.times_zeroed = take_varint<std::uint32_t>(in);
  decoded.timers_ignored = take_varint<std::uint32_t>(in);
  NumberWords numbers{};
#pragma GCC unroll 16
  for (std::uint32_t& word : numbers) word = take_varint<std::uint32_t>(in);
  decoded.request.numbers = std::bit_cast<pool::RequestNumbers>(numbers);
#pragma GCC unroll 16
  for (std::string_view* text : texts_of(decoded)) *text = take_text(in);
  words_.resize(take_varint(in));
  for (std::string_view& word : words_) word = take_text(in);
  decoded.request.words = words_;
  decoded.request.tags = take_items(in, tags_);
  decoded.request.timers = take_items(in, timers_);
  decoded.request.timer_tags = take_items(in, timer_tags_);
  return unpacked_;
}

}  // namespace pinbad::ingest
