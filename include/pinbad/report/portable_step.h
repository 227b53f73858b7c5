#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pinbad/report/snapshot.h"

// A timeline's steps in a form that means the same in any process and to any timeline that counts the same events. It
// is how they get to disk and back, and from a view to the one that replaces it.
namespace pinbad::report {

// What a timeline's steps hold, by name. The names are stored on disk, so they never change.
struct StepFormat {
  std::string events;  // Which are counted: the level and the filters.
  std::vector<std::string> keys;
  std::vector<std::string> measures;
  std::vector<std::string> histograms;

  friend bool operator==(const StepFormat&, const StepFormat&) = default;
};

[[nodiscard]] StepFormat format_of(const ReportSpec& spec);

struct PortableStep {
  // Each list follows that of the format.
  struct Row {
    std::vector<std::optional<std::string>> keys;  // Nothing for a missing tag.
    std::vector<Amount> amounts;                   // The first is above 0.
    std::vector<std::vector<Bin>> histograms;
  };

  WallTime time;
  Duration length{};
  Duration covered{};
  Caveats caveats;
  std::vector<Row> rows;  // Two may have the same keys.
};

[[nodiscard]] PortableStep portable(const Snapshot& snapshot, const Step& step);

// Its steps and its quiet steps together, oldest first.
[[nodiscard]] std::vector<const Step*> all_steps(const Snapshot& snapshot);

// Rewrites steps of one format for a timeline that has another.
class StepConverter {
 public:
  // Nothing unless the timeline counts the same events, by the same keys or by some of them. Its measures and
  // histograms may differ: the steps then lack the new ones.
  [[nodiscard]] static std::optional<StepConverter> between(const StepFormat& from, const ReportSpec& to);

  void convert(PortableStep& step) const;

  [[nodiscard]] Caveats::Parts lacking() const;

 private:
  using Sources = std::vector<std::optional<std::size_t>>;  // For each of the timeline's, where the steps have it.

  Sources keys_;
  Sources measures_;
  Sources histograms_;
};

}  // namespace pinbad::report
