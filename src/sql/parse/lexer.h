#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "pinbad/sql/error.h"
#include "sql/wording.h"

namespace pinbad::sql {

struct Token {
  enum class Kind : std::uint8_t { end, word, quoted_name, string, number, hex, symbol };

  Kind kind = Kind::end;
  std::string_view text;  // As written, quotes included.

  // Whether this is the given symbol or, in any case, the given lower-case keyword.
  [[nodiscard]] bool is(std::string_view spelling) const;

  // A name or string without its quotes and escapes, as valid UTF-8.
  [[nodiscard]] std::string content() const;
};

// Splits text into tokens, skipping comments and entering those of the form /*! ... */. Throws Error.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  [[nodiscard]] Token next();
  [[nodiscard]] std::size_t offset() const { return at_; }

  // Throws an error that quotes the text from `place` on, and gives its line.
  [[noreturn]] void fail(const char* place, std::string_view problem, ErrorCode code = ErrorCode::syntax) const;

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  void skip_blanks();
  void skip_block_comment();
  void skip_while(bool (*wanted)(unsigned char));
  Token::Kind scan();
  Token::Kind scan_number();
  void scan_quoted();

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t name_end_ = std::string_view::npos;  // Where the last name ended: a dot there starts no number.
  bool in_executed_comment_ = false;
};

}  // namespace pinbad::sql
