#include "sql/context/text_numbers.h"

#include <random>
#include <string>
#include <vector>

#include "support/catch.h"

namespace pinbad::sql {
namespace {

TEST_CASE("texts that differ in any one byte, or only in size, get numbers of their own") {
  std::vector<std::string> texts;
  for (std::size_t size = 0; size <= 70; ++size) {
    texts.emplace_back(size, 'a');
    if (size > 0) texts.emplace_back(size, '\0');
    for (std::size_t at = 0; at < size; ++at) texts.emplace_back(size, 'a')[at] = 'A';
  }
  TextNumbers numbers(std::pmr::new_delete_resource());
  for (int pass = 0; pass < 2; ++pass) {
    for (std::size_t i = 0; i < texts.size(); ++i) REQUIRE(numbers.of(std::string(texts[i])) == i);
  }
}

TEST_CASE("once there is no room, a new text gets no number and the old ones keep theirs") {
  const std::string prefix(GENERATE(0, 20, 1000), '/');
  TextNumbers numbers(std::pmr::new_delete_resource());
  std::uint32_t count = 0;
  while (numbers.of(prefix + std::to_string(count)) == count) ++count;
  CHECK(count > 500);
  CHECK(count < 20'000);
  CHECK(numbers.of(prefix + std::to_string(count)) == kNoId);
  for (std::uint32_t i = 0; i < count; ++i) REQUIRE(numbers.of(prefix + std::to_string(i)) == i);
}

TEST_CASE("a run of rows gets the numbers that its texts get one by one") {
  std::mt19937 random(Catch::rngSeed());
  TextNumbers numbers(std::pmr::new_delete_resource());
  // The last runs meet a table that is full.
  for (int run = 0; run < 600; ++run) {
    std::vector<std::string> texts(random() % (TextNumbers::kRunMax + 1));
    std::vector<std::array<Value, 2>> cells(texts.size());
    std::vector<const Value*> rows;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (random() % 20 != 0) texts[i] = std::string(random() % 40, '/') + std::to_string(random() % 2000);
      if (random() % 20 != 0) cells[i][1] = Value::of_text(texts[i]);
      rows.push_back(cells[i].data());
    }
    const TextNumbers::Run together = numbers.of(rows, 1);
    for (std::size_t i = 0; i < texts.size(); ++i) {
      REQUIRE(together[i] == (cells[i][1].is_null() ? kNoId : numbers.of(texts[i])));
    }
  }
  CHECK(numbers.of("one too many") == kNoId);
}

}  // namespace
}  // namespace pinbad::sql
