#include "pinbad/base/histogram.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

namespace pinbad {

namespace log_scale {
namespace {
constexpr double kGrowth = 1.02;
constexpr double kFirstEdge = 0.5;
}  // namespace

std::uint32_t bucket_of(double sample) {
  if (!(sample >= kFirstEdge)) return 0;
  return 1 + static_cast<std::uint32_t>(std::log(sample / kFirstEdge) * (1 / std::log(kGrowth)));
}

double value_of(std::uint32_t bucket) {
  if (bucket == 0) return 0;
  // The harmonic mean of the edges is equally far from both, in relative terms.
  return kFirstEdge * std::exp((bucket - 1) * std::log(kGrowth)) * (2 * kGrowth / (1 + kGrowth));
}
}  // namespace log_scale

std::vector<Bin> HistogramView::bins() const {
  std::vector<Bin> bins;
  for_each([&](Bin bin) { bins.push_back(bin); });
  return bins;
}

// Bins take the forms at random, so choosing one by arithmetic is a quarter quicker than by branches.
char* encode_histogram(std::span<const Bin> bins, char* out) {
  std::uint32_t previous = 0;
  for (const auto [bucket, count] : bins) {
    const std::uint64_t gap = bucket - std::exchange(previous, bucket);
    const std::uint64_t sparse_form = std::min<std::uint64_t>(count - 1, 2) + 1;
    const bool is_dense = (gap == 1) & (sparse_form == 3) & (count >> 62U == 0);
    const std::uint64_t word = std::array{gap * 4 + sparse_form, count * 4}[is_dense];
    out = put_varint(out, word);
    out += (put_varint(out, count) - out) * (word % 4 == 3);
  }
  return out;
}

void encode_histogram(std::span<const Bin> bins, std::string& out) {
  const std::size_t start = out.size();
  out.resize_and_overwrite(start + bins.size() * kBinBytesMax,
                           [&](char* data, std::size_t) { return encode_histogram(bins, data + start) - data; });
}

void HistogramSum::add(HistogramView histogram) {
  histogram.for_each([this](Bin bin) { add(bin.bucket, bin.count); });
}

void HistogramSum::subtract(HistogramView histogram) {
  histogram.for_each([this](Bin bin) {
    counts_[bin.bucket] -= bin.count;
    if (counts_[bin.bucket] == 0) used_[bin.bucket / 64] &= ~(std::uint64_t{1} << bin.bucket % 64);
  });
}

void HistogramSum::take(std::vector<Bin>& bins) {
  bins.clear();
  for (std::size_t word = 0; word < used_.size(); ++word) {
    for (std::uint64_t bits = std::exchange(used_[word], 0); bits != 0; bits &= bits - 1) {
      const auto bucket = static_cast<std::uint32_t>(word * 64 + std::countr_zero(bits));
      bins.push_back({bucket, std::exchange(counts_[bucket], 0)});
    }
  }
}

void HistogramSum::grow(std::uint32_t bucket) {
  used_.resize(bucket / 64 + 1);
  counts_.resize(used_.size() * 64);
}

std::uint64_t nearest_rank(std::uint64_t count, double percent) {
  // 99.9 has no exact double: without the nudge, 99.9% of 1,000 would come out above 999.
  const double rank = std::ceil(static_cast<double>(count) * percent / 100 * (1 - 1e-14));
  return rank >= static_cast<double>(count) ? count : static_cast<std::uint64_t>(std::max(rank, 1.0));
}

std::optional<double> percentile(std::span<const Bin> bins, double percent) {
  std::uint64_t count = 0;
  for (const Bin& bin : bins) count += bin.count;
  if (count == 0) return std::nullopt;
  std::uint64_t rank = nearest_rank(count, percent);
  for (const Bin& bin : bins) {
    if (rank <= bin.count) return log_scale::value_of(bin.bucket);
    rank -= bin.count;
  }
  return log_scale::value_of(bins.back().bucket);
}

}  // namespace pinbad
