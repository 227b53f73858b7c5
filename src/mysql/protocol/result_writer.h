#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mysql/protocol/charset.h"
#include "mysql/protocol/framing.h"
#include "mysql/protocol/messages.h"
#include "pinbad/sql/session.h"

namespace pinbad::mysql {

enum class RowFormat : std::uint8_t { text, binary };

// Sends one statement's result as it is produced. However large the result or a row, it holds little more than
// PacketWriter::kFullBytes. Throws sql::Error if the client is gone, or if `interrupted` says so while it waits.
class ResultWriter final : public sql::ResultSink {
 public:
  ResultWriter(PacketWriter& writer, RowFormat format, Charset charset, std::uint16_t status,
               std::function<bool()> interrupted);

  void begin(std::span<const sql::ResultColumn> columns) override;
  void row(std::span<const sql::Value> values) override;

  // Sends the definitions of `columns` and their end mark, as begin() does and as a prepared statement needs.
  void define(std::span<const sql::ResultColumn> columns);

  // Ends the result set, or says that there was none.
  void finish(const Completion& completion);

 private:
  // Text that belongs at `offset` of the row's payload, and is too long to copy there.
  struct LongText {
    std::size_t offset;
    std::string_view text;
  };

  void append_text_row(std::span<const sql::Value> values, std::string& out);
  void append_binary_row(std::span<const sql::Value> values, std::string& out);
  void append_as_text(const sql::Value& value, std::uint8_t decimals, std::string& out);
  void append_string(std::string_view text, std::string& out);
  void stream_row();

  PacketWriter& writer_;
  RowFormat format_;
  Charset charset_;
  std::uint16_t status_;
  std::function<bool()> interrupted_;
  std::vector<std::uint8_t> decimals_;  // Of each column. Empty until begin().
  std::size_t row_start_ = 0;           // In the writer's buffer.
  std::vector<LongText> long_texts_;
};

}  // namespace pinbad::mysql
