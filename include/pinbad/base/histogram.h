#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/base/varint.h"

namespace pinbad {

// Buckets that grow by 2%, so that each one's value is within 1% of every sample in it.
// Samples are microseconds or bytes. Bucket 0 holds those below one half, and bucket b starts at 0.5 * 1.02^(b - 1).
// The last takes all from 2^64 on.
namespace log_scale {
[[nodiscard]] std::uint32_t bucket_of(double sample);
[[nodiscard]] double value_of(std::uint32_t bucket);  // 0 for bucket 0, else its start times 2.04 / 2.02.
}  // namespace log_scale

struct Bin {
  std::uint32_t bucket;
  std::uint64_t count;

  friend bool operator==(const Bin&, const Bin&) = default;
};

// One event's part of a histogram.
struct Sample {
  std::uint32_t bucket;
  std::uint32_t weight;  // At least 1.
};

// A sparse histogram in its stored form. Each bucket in use, in ascending order, has a varint whose low two bits say
// what the rest of it is. A bin's *gap* is its distance from the previous one. Most bins take one byte:
//   1, 2  The gap; those bits are the count. Most bins of a thin histogram are such.
//   0     The count; the gap is 1. Most bins of a dense one are such.
//   3     The gap; the count follows as another varint.
// Does not own the bytes, and trusts them.
class HistogramView {
 public:
  HistogramView() = default;
  explicit HistogramView(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::vector<Bin> bins() const;

  // Requires that it has a bin.
  [[nodiscard]] std::uint32_t first_bucket() const {
    const char* in = bytes_.data();
    return static_cast<std::uint32_t>(gap_of(take_varint(in)));
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    std::uint32_t bucket = 0;
    for (const char* in = bytes_.data(), *end = in + bytes_.size(); in != end;) {
      if (const ShortBin bin = kShortBins[static_cast<unsigned char>(*in)]; bin.count != 0) [[likely]] {
        ++in;
        visit(Bin{bucket += bin.gap, bin.count});
        continue;
      }
      const std::uint64_t word = take_varint(in);
      const std::uint64_t form = word % 4;
      bucket += gap_of(word);
      visit(Bin{bucket, form == 3 ? take_varint(in) : form == 0 ? word / 4 : form});
    }
  }

 private:
  static std::uint64_t gap_of(std::uint64_t word) { return word % 4 == 0 ? 1 : word / 4; }

  struct ShortBin {
    std::uint32_t gap;
    std::uint32_t count;
  };

  // By a bin's first byte, if that is all of it; otherwise the count is 0. It spares a branch on the form, which the
  // processor would often guess wrong.
  static constexpr auto kShortBins = [] {
    std::array<ShortBin, 256> bins{};
    for (std::uint32_t word = 0; word < 0x80; ++word) {
      if (word % 4 != 3) bins[word] = word % 4 == 0 ? ShortBin{1, word / 4} : ShortBin{word / 4, word % 4};
    }
    return bins;
  }();

  std::string_view bytes_;
};

inline constexpr std::size_t kBinBytesMax = kVarintBytesMax<std::uint32_t> + kVarintBytesMax<std::uint64_t>;

// Writes the stored form of `bins`, which must be in ascending order, and returns its end. It needs kBinBytesMax for
// each, and may write past that end.
char* encode_histogram(std::span<const Bin> bins, char* out);

// The same, appended to a string.
void encode_histogram(std::span<const Bin> bins, std::string& out);

// Adds up samples and histograms in an array indexed by bucket: quick to add to, and as large as its highest bucket.
class HistogramSum {
 public:
  // Requires count > 0.
  void add(std::uint32_t bucket, std::uint64_t count) {
    if (bucket >= bucket_count_) [[unlikely]] {
      grow(bucket);
    }
    counts_[bucket] += count;
    used_[bucket / 64] |= std::uint64_t{1} << (bucket % 64);
  }
  void add(std::span<const Sample> samples);
  void add(HistogramView histogram);
  void subtract(HistogramView histogram);  // Requires that it has been added.

  [[nodiscard]] bool empty() const;

  // Replaces `bins` with the sum so far, and starts again from nothing.
  void take(std::vector<Bin>& bins);

  // The same, but writes the sum as encode_histogram() does. It has at most bins_max() bins.
  char* take_encoded(char* out);
  [[nodiscard]] std::size_t bins_max() const { return bucket_count_; }

  [[nodiscard]] std::size_t bytes() const { return (counts_.capacity() + used_.capacity()) * sizeof(std::uint64_t); }

 private:
  void grow(std::uint32_t bucket);
  template <typename Visit>
  void take_each(Visit visit);

  std::uint32_t bucket_count_ = 0;
  std::vector<std::uint64_t> counts_;
  std::vector<std::uint64_t> used_;  // One bit per bucket, so that take() skips the empty ones.
};

// The position, from 1, of the given percentile among `count` sorted samples: ceil(count * percent / 100), kept
// within 1 to `count`. Requires count > 0.
[[nodiscard]] std::uint64_t nearest_rank(std::uint64_t count, double percent);

// The nearest-rank percentile of log-scale bins, in the samples' unit; nothing if there are no samples.
[[nodiscard]] std::optional<double> percentile(std::span<const Bin> bins, double percent);

// Finds the same for a sum of log-scale histograms. It never lists the sum's bins, which halves the time.
class PercentileFinder {
 public:
  void add(HistogramView histogram);

  // Of what has been added, which it then forgets.
  [[nodiscard]] std::optional<double> take(double percent);

  [[nodiscard]] std::size_t bytes() const { return counts_.capacity() * sizeof(std::uint64_t); }

 private:
  std::vector<std::uint64_t> counts_;  // By bucket.
  std::uint32_t lowest_ = UINT32_MAX;
  std::uint32_t highest_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace pinbad
