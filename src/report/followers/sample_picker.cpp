#include "report/followers/sample_picker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pinbad/base/hash.h"

namespace pinbad::report {
namespace {

constexpr std::size_t kScriptBytes = 256;
constexpr std::size_t kScriptsMax = 5000;
constexpr std::size_t kNewScriptsMax = 250;  // In a step, so that a flood of names takes few samples from the others.
constexpr double kFading = 0.98;
constexpr double kStretchMin = 1.0 / 256;
constexpr double kStretchMax = 4096;

}  // namespace

SamplePicker::SamplePicker(MemoryBudget& memory, std::size_t bytes_max, std::mt19937_64& random)
    : scripts_max_(std::min(bytes_max / kScriptBytes, kScriptsMax)), random_(random), lease_(memory) {
  stretch(1);
}

std::optional<SamplePicker::Pick> SamplePicker::offer(const Batch& batch, TextId name, std::uint64_t micros,
                                                      bool failed) {
  Known& known = scripts_by_id_[name % scripts_by_id_.size()];
  if (known.epoch != epoch_ || known.name != name) known = {epoch_, name, &script_named(*batch.text(name))};
  Script& script = *known.script;
  const double scaled_time = static_cast<double>(micros) * script.requests;  // Over script.micros: times the mean.
  const std::size_t index = failed ? 3 : scaled_time > 8 * script.micros ? 2 : scaled_time > 2 * script.micros ? 1 : 0;
  script.requests += 1;
  script.micros += static_cast<double>(micros);

  Stratum& stratum = script.strata[index];
  ++stratum.count;
  if (stratum.left == 0) {
    const double traffic = std::max(stratum.count, stratum.previous_count);
    const double spacing = std::sqrt(traffic) * (index == 0 ? 1 : 0.5);
    // A longer run than that would mostly end with the step, before its pick.
    stratum.left = static_cast<std::uint32_t>(std::clamp(stretch_ * spacing, 1.0, traffic));
    stratum.pick_at = stratum.left == 1 ? 1 : 1 + static_cast<std::uint32_t>(random_() % stratum.left);
    stratum.pick = {static_cast<double>(stratum.left), 1 / spacing};
  }
  return stratum.left-- == stratum.pick_at ? std::optional(stratum.pick) : std::nullopt;
}

SamplePicker::Script& SamplePicker::script_named(std::string_view name) {
  const std::size_t hash = TextHash()(name);
  if (const auto found = scripts_.find(hash); found != scripts_.end()) return found->second;
  if (scripts_.size() >= scripts_max_ || new_in_step_ >= kNewScriptsMax) return others_;
  ++new_in_step_;
  lease_.grow(kScriptBytes);
  return scripts_[hash];
}

void SamplePicker::end_step() {
  const auto fade = [](Script& script) {
    script.requests *= kFading;
    script.micros *= kFading;
    for (Stratum& stratum : script.strata) stratum = {.previous_count = stratum.count};
  };
  fade(others_);
  const auto erased = absl::erase_if(scripts_, [&](auto& entry) {
    fade(entry.second);
    return entry.second.requests < 0.9;  // A name that came once is gone after five steps.
  });
  lease_.resize(scripts_.size() * kScriptBytes);
  // The cache must forget the scripts that have gone, and those that counted as others but may now have room.
  if (erased > 0 || new_in_step_ >= kNewScriptsMax) ++epoch_;
  new_in_step_ = 0;
}

void SamplePicker::stretch(double factor) { stretch_ = std::clamp(stretch_ * factor, kStretchMin, kStretchMax); }

}  // namespace pinbad::report
