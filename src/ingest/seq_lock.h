#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <thread>

namespace pinbad::ingest {

// A value that one thread writes and any may read. The writer never waits: a reader that overlaps a write tries again.
// With a mutex, a statement that lost its processor while it held that would stall ingest. All bytes start as zero.
template <typename T>
class SeqLock {
 public:
  void store(const T& value) {
    const auto words = std::bit_cast<Words>(value);
    const std::uint64_t version = version_.load(std::memory_order_relaxed);
    version_.store(version + 1, std::memory_order_relaxed);
    for (std::size_t i = 0; i < words.size(); ++i) words_[i].store(words[i], std::memory_order_release);
    version_.store(version + 2, std::memory_order_release);
  }

  [[nodiscard]] T load() const {
    for (Words words;; std::this_thread::yield()) {
      const std::uint64_t version = version_.load(std::memory_order_acquire);
      for (std::size_t i = 0; i < words.size(); ++i) words[i] = words_[i].load(std::memory_order_acquire);
      if (version % 2 == 0 && version == version_.load(std::memory_order_relaxed)) return std::bit_cast<T>(words);
    }
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(T) / sizeof(std::uint64_t)>;

  std::atomic<std::uint64_t> version_ = 0;  // Odd during a write.
  std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Words>> words_{};
};

}  // namespace pinbad::ingest
