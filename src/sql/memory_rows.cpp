#include "pinbad/sql/memory_rows.h"

#include <algorithm>

#include "pinbad/base/assert.h"

namespace pinbad::sql {
namespace {

class MemoryCursor final : public Cursor {
 public:
  explicit MemoryCursor(const MemoryRows& rows) : rows_(rows) {}

  void start(std::span<const Constraint> /*constraints*/) override { next_ = 0; }
  bool next() override {
    if (next_ == rows_.size()) return false;
    row_ = rows_[next_++];
    return true;
  }
  Value get(std::size_t column) override { return row_[column]; }

 private:
  const MemoryRows& rows_;
  std::size_t next_ = 0;
  std::span<const Value> row_;
};

}  // namespace

MemoryRows::MemoryRows(std::size_t width, std::pmr::memory_resource* memory)
    : width_(width), chunks_(memory), bytes_(memory) {}

void MemoryRows::add(std::span<const Value> row) {
  PINBAD_ASSERT(row.size() == width_);
  if (size_ % kChunkRows == 0) chunks_.emplace_back().reserve((size_ == 0 ? 1 : kChunkRows) * width_);
  for (const Value& value : row) chunks_.back().push_back(value.has_bytes() ? keep(value) : value);
  ++size_;
}

void MemoryRows::set(std::size_t index, std::span<const Value> row) {
  if (index == size_) return add(row);
  Value* kept = chunks_[index / kChunkRows].data() + index % kChunkRows * width_;
  for (const Value& value : row) {
    const bool is_same_text = value.has_bytes() && kept->type() == value.type() && kept->text() == value.text();
    if (!is_same_text) *kept = keep(value);
    ++kept;
  }
}

Value MemoryRows::keep(const Value& value) {
  constexpr std::size_t kFirstBlockBytes = 256;
  constexpr std::size_t kDoublingsMax = 8;
  if (!value.has_bytes()) return value;
  const std::string_view bytes = value.text();
  if (bytes_.empty() || bytes_.back().capacity() - bytes_.back().size() < bytes.size()) {
    const std::size_t block_bytes = kFirstBlockBytes << std::min(bytes_.size(), kDoublingsMax);
    bytes_.emplace_back().reserve(std::max(bytes.size(), block_bytes));
  }
  std::pmr::string& block = bytes_.back();
  block += bytes;
  return value.with_bytes(block.data() + block.size() - bytes.size());
}

void MemoryRows::clear() {
  size_ = 0;
  chunks_.clear();
  bytes_.clear();
}

std::unique_ptr<Cursor> MemoryRows::cursor() const { return std::make_unique<MemoryCursor>(*this); }

}  // namespace pinbad::sql
