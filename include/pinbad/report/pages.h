#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "pinbad/base/id_set.h"
#include "pinbad/report/chunk.h"

// The pages in which the builder keeps texts and rows, and which snapshots share with it. Each has the records of
// kPageIds consecutive ids.
namespace pinbad::report {

template <typename Page>
using SharedPages = std::vector<std::shared_ptr<const Page>>;  // Null where no id is in use.

// A text's number in the InternTable.
using TextId = std::uint32_t;
inline constexpr TextId kMissingText = 0;  // Stands for a tag that is absent.
inline constexpr TextId kOtherText = 1;    // kOtherKey.

struct TextPage {
  std::array<std::uint32_t, kPageIds + 1> starts{};  // Of each text in `bytes`, and of their end.
  std::vector<char> bytes;

  [[nodiscard]] std::string_view text(TextId id) const {
    return {bytes.data() + starts[id % kPageIds], bytes.data() + starts[id % kPageIds + 1]};
  }
};

// For each row: kMarkWords that the builder alone reads and writes, and then its keys.
using KeyPage = std::vector<std::uint32_t>;
inline constexpr std::size_t kMarkWords = 2;

// For each row and measure: the low 64 bits of its running total.
using TotalPage = std::vector<std::uint64_t>;

// The high 64 bits, by row and measure, where they are not 0: almost never.
using Carries = std::map<std::pair<RowId, std::size_t>, std::uint64_t>;

}  // namespace pinbad::report
