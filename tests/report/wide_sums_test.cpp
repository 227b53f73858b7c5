// Sums too large for any traffic that a test can send.

#include <catch2/catch.hpp>

#include "report/store/packed_sum.h"
#include "report/store/row_table.h"

namespace pinbad::report {

TEST_CASE("a packed sum of any width reads back") {
  for (unsigned bits = 0; bits < 128; ++bits) {
    for (const Sum sum : {(Sum{1} << bits) - 1, Sum{1} << bits}) {
      std::array<char, packed_sum::kBytesMax + packed_sum::kPadding> bytes{};
      const char* end = packed_sum::put(bytes.data(), sum);
      const char* in = bytes.data();
      CAPTURE(bits);
      REQUIRE((packed_sum::take(in) == sum && in == end));
    }
  }
}

TEST_CASE("a row's sum passes 64 bits, and comes back exactly") {
  Dictionary dictionary;
  RowTable rows(dictionary, /*key_count=*/0, /*sum_count=*/2);
  const RowId row = rows.insert({});
  const std::array<Sum, 2> small{1, 5};
  const std::array<Sum, 2> huge{1, Sum{3} << 62U};
  rows.add<Sum>(row, small);
  for (int i = 0; i < 4; ++i) rows.add<Sum>(row, huge);
  CHECK(rows.sum(row, 1) == 0x3p64);
  for (int i = 0; i < 4; ++i) rows.subtract(row, huge);
  CHECK(rows.sum(row, 1) == 5);
}

}  // namespace pinbad::report
