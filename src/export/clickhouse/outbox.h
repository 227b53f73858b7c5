#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

namespace pinbad::exporter {

struct Batch {
  std::string bytes;  // Whole gzip members, so that batches can be joined.
  std::uint64_t rows = 0;
};

// Batches that wait to be sent, oldest first. When it is full the oldest are dropped. Not thread-safe.
class Outbox {
 public:
  explicit Outbox(std::size_t bytes_max) : bytes_max_(bytes_max) {}

  // Both return the number of rows that had to be dropped.
  [[nodiscard]] std::uint64_t push(Batch batch);
  [[nodiscard]] std::uint64_t put_back(Batch batch);  // One that take() gave, and that could not be sent.

  // The oldest batches, joined: as many as fit in `bytes_max`, but at least one if there is any.
  [[nodiscard]] Batch take(std::size_t bytes_max);

  [[nodiscard]] bool empty() const { return batches_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  Batch pop();
  std::uint64_t trim();

  std::size_t bytes_max_;
  std::size_t bytes_ = 0;
  std::deque<Batch> batches_;
};

}  // namespace pinbad::exporter
