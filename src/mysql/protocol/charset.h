#pragma once

// Inside the server all text is valid UTF-8. These convert at the edge.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace pinbad::mysql {

// MySQL's latin1 is Windows-1252, with its five gaps filled by the control characters of the same numbers.
enum class Charset : std::uint8_t { utf8mb4, utf8mb3, latin1, ascii };

struct CharsetInfo {
  std::string_view name;
  std::uint8_t collation;  // The default one.
  std::uint8_t character_bytes_max;
};

inline constexpr std::uint8_t kBinaryCollation = 63;

[[nodiscard]] CharsetInfo describe(Charset charset);

// Both give utf8mb4, which means no conversion, for `binary` and for what they do not know.
[[nodiscard]] Charset charset_named(std::string_view name);
[[nodiscard]] Charset charset_of_collation(std::uint16_t collation);

// Appends valid UTF-8 `text` in `charset`, with '?' for each character that it lacks.
void append_encoded(std::string_view text, Charset charset, std::string& out);
[[nodiscard]] std::size_t encoded_size(std::string_view text, Charset charset);

// Gives `bytes` as valid UTF-8: itself if it already is, or else kept in `storage`. A byte that is no part of a
// character becomes the text \xNN, as it does in the names that senders report, so that the two compare equal.
[[nodiscard]] std::string_view decode(std::string_view bytes, Charset charset, std::string& storage);

// The same for SQL, where that backslash has to be doubled to survive in a string literal.
[[nodiscard]] std::string_view decode_statement(std::string_view bytes, Charset charset, std::string& storage);

}  // namespace pinbad::mysql
