#pragma once

// The numbers of MySQL's client/server protocol.

#include <cstddef>
#include <cstdint>

#include "pinbad/sql/error.h"

namespace pinbad::mysql {

inline constexpr std::uint8_t kProtocolVersion = 10;
inline constexpr std::size_t kFrameHeaderBytes = 4;
inline constexpr std::size_t kFrameBytesMax = 0xFFFFFF;  // A frame this long is followed by another of the same packet.
inline constexpr std::size_t kNonceBytes = 20;

namespace capability {
inline constexpr std::uint32_t kLongPassword = 1U << 0U;  // Without it, MariaDB's clients take us for MariaDB.
inline constexpr std::uint32_t kFoundRows = 1U << 1U;
inline constexpr std::uint32_t kLongFlag = 1U << 2U;
inline constexpr std::uint32_t kConnectWithDatabase = 1U << 3U;
inline constexpr std::uint32_t kCompress = 1U << 5U;
inline constexpr std::uint32_t kProtocol41 = 1U << 9U;
inline constexpr std::uint32_t kTls = 1U << 11U;
inline constexpr std::uint32_t kTransactions = 1U << 13U;
inline constexpr std::uint32_t kSecureConnection = 1U << 15U;
inline constexpr std::uint32_t kMultiStatements = 1U << 16U;
inline constexpr std::uint32_t kMultiResults = 1U << 17U;
inline constexpr std::uint32_t kPreparedMultiResults = 1U << 18U;
inline constexpr std::uint32_t kPluginAuth = 1U << 19U;
inline constexpr std::uint32_t kConnectAttributes = 1U << 20U;
inline constexpr std::uint32_t kLongAuthData = 1U << 21U;

inline constexpr std::uint32_t kOffered = kLongPassword | kFoundRows | kLongFlag | kConnectWithDatabase | kProtocol41 |
                                          kTransactions | kSecureConnection | kMultiStatements | kMultiResults |
                                          kPreparedMultiResults | kPluginAuth | kConnectAttributes | kLongAuthData;
}  // namespace capability

namespace server_status {
inline constexpr std::uint16_t kInTransaction = 1U << 0U;
inline constexpr std::uint16_t kAutocommit = 1U << 1U;
inline constexpr std::uint16_t kMoreResults = 1U << 3U;
}  // namespace server_status

namespace column_flag {
inline constexpr std::uint16_t kNotNull = 1U << 0U;
inline constexpr std::uint16_t kPrimaryKey = 1U << 1U;
inline constexpr std::uint16_t kBlob = 1U << 4U;
inline constexpr std::uint16_t kUnsigned = 1U << 5U;
inline constexpr std::uint16_t kBinary = 1U << 7U;
}  // namespace column_flag

enum class Command : std::uint8_t {
  quit = 0x01,
  init_database = 0x02,
  query = 0x03,
  field_list = 0x04,
  statistics = 0x09,
  process_info = 0x0A,
  process_kill = 0x0C,
  ping = 0x0E,
  change_user = 0x11,
  prepare = 0x16,
  execute = 0x17,
  send_long_data = 0x18,
  close_statement = 0x19,
  reset_statement = 0x1A,
  set_option = 0x1B,
  fetch = 0x1C,
  reset_connection = 0x1F,
};

enum class FieldType : std::uint8_t {
  old_decimal = 0,
  int8 = 1,
  int16 = 2,
  int32 = 3,
  float32 = 4,
  float64 = 5,
  null = 6,
  timestamp = 7,
  int64 = 8,
  int24 = 9,
  date = 10,
  time = 11,
  datetime = 12,
  year = 13,
  decimal = 246,
  blob = 252,
  var_string = 253,
};

// Errors that only the protocol raises.
inline constexpr sql::ErrorCode kPacketsOutOfOrder{1156};
inline constexpr sql::ErrorCode kNoOpenCursor{1421};
inline constexpr sql::ErrorCode kMalformedPacket{1835};

}  // namespace pinbad::mysql
