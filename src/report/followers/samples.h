#pragma once

#include <array>
#include <deque>
#include <random>
#include <vector>

#include "pinbad/report/samples.h"
#include "report/followers/sample_picker.h"
#include "report/store/owned.h"

namespace pinbad::report {

// Keeps the sample of whole requests. Each step has a batch, and old batches merge four into one, level after level.
// All batches get the same memory, so the sample is thinner the older it is. Not thread-safe.
class Samples {
 public:
  // Takes options.memory, but at most a quarter of `accounts.owner`.
  Samples(const SampleOptions& options, Accounts accounts, WallTime now);

  void add(Batch& batch);
  void advance(WallTime now);  // Ends the step if it is over, and ages the batches.
  void clear();

  // Puts back a batch of an earlier run, as far as it is older than all that is here.
  void restore(SampleBatch batch);

  // The step that is still filling is listed as ending at `now`.
  [[nodiscard]] SampleList list(WallTime now) const;
  [[nodiscard]] std::size_t bytes() const { return memory_.used(); }

 private:
  // A recent sample, and where its texts and tags were in the pool.
  struct Model {
    using Refs = std::array<std::uint16_t, 6>;
    std::uint64_t serial = 0;  // Of the block.
    std::uint64_t id = 0;
    Refs refs{};
    std::uint32_t index = 0;  // In the open batch, unless that has since been thinned or closed.
  };
  static constexpr unsigned kModelBits = 9;

  [[nodiscard]] Duration length_of(std::uint32_t level) const;
  [[nodiscard]] std::size_t batches_max() const;
  [[nodiscard]] Owned<SampleBatch> own(SampleBatch batch) const;
  void keep(const pool::Block& block, std::uint32_t row, WallTime time, SamplePicker::Pick pick);
  [[nodiscard]] pool::RequestCopy copy_of(const pool::Block& block, std::uint32_t row, std::uint64_t id);
  void thin_open_batch();
  void age();

  const SampleOptions options_;
  MemoryBudget memory_;
  const Accounts accounts_;
  const std::size_t batch_bytes_;
  std::mt19937_64 random_;  // Not seeded, so that the same requests give the same sample.
  SamplePicker picker_;
  pool::RequestCopy::Scratch scratch_;
  pool::RequestCopy::Arena arena_;  // Of the samples that no thinning has moved yet.
  std::array<Model, 1U << kModelBits> models_;

  std::deque<Owned<SampleBatch>> closed_;  // Oldest first.
  SampleBatch open_;
  std::size_t open_bytes_ = 0;
  MemoryLease open_lease_{memory_};  // Follows open_bytes_, once for each call.
  std::uint64_t next_id_ = 0;
};

}  // namespace pinbad::report
