#pragma once

#include <initializer_list>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "pinbad/sql/table.h"

namespace pinbad::sql {

// Rows held in memory, with their own copies of text and histograms. Its cursors ignore constraints.
// Not thread-safe while rows are being added.
class MemoryRows final : public Rows {
 public:
  explicit MemoryRows(std::size_t width, std::pmr::memory_resource* memory = std::pmr::new_delete_resource());

  // Requires `width` values.
  void add(std::span<const Value> row);
  void add(std::initializer_list<Value> row) { add(std::span(row.begin(), row.size())); }
  // Replaces the row with this index, or adds it if that is size(). The bytes of the old one stay until clear().
  void set(std::size_t index, std::span<const Value> row);
  // The value with its bytes, if any, copied to where they last until clear(). It becomes no part of a row.
  [[nodiscard]] Value keep(const Value& value);
  void clear();

  [[nodiscard]] std::size_t size() const { return size_; }
  // Valid until the next add(); the bytes that its values point at, until clear().
  [[nodiscard]] std::span<const Value> operator[](std::size_t row) const {
    return {chunks_[row / kChunkRows].data() + row % kChunkRows * width_, width_};
  }
  // Inlined by force, as g++ drops a call that does nothing else.
  [[gnu::always_inline]] void prefetch(std::size_t row) const {
    __builtin_prefetch((*this)[row].data());
    __builtin_prefetch((*this)[row].data() + width_);
  }

  [[nodiscard]] std::uint64_t estimated_count() const override { return size_; }
  [[nodiscard]] std::unique_ptr<Cursor> cursor() const override;

 private:
  static constexpr std::size_t kChunkRows = 1024;  // Growing by chunks never needs room for the rows twice.

  std::size_t width_;
  std::size_t size_ = 0;
  std::pmr::vector<std::pmr::vector<Value>> chunks_;
  std::pmr::vector<std::pmr::string> bytes_;  // Blocks that never grow, so that values can point into them.
};

}  // namespace pinbad::sql
