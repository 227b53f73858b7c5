#include "report/tag_quota.h"

#include <algorithm>

namespace pinbad::report {
namespace {

constexpr double kCreditPerStep = 2;
constexpr double kCreditPerReturn = 1.0 / 8;
constexpr std::uint32_t kIdleStepsMax = 30;

}  // namespace

bool TagQuota::try_take(TextId name, bool is_new_value) {
  if (!knows(name)) {
    if (tags_.size() >= keys_max_ || (is_new_value && new_names_.credit < 1)) return false;
    new_names_.credit -= is_new_value ? 1 : 0;
    tags_[name].credit = credit_max();
  }
  Tag& tag = tags_[name];
  tag.idle_steps = 0;
  if (keys_in_step_ + 2 * tag.keys_in_step >= keys_max_ || (is_new_value && tag.credit < 1)) return false;
  tag.credit += is_new_value ? -1 : kCreditPerReturn;
  ++tag.keys_in_step;
  ++keys_in_step_;
  return true;
}

void TagQuota::end_step() {
  const auto refill = [this](Tag& tag) {
    tag = {.credit = std::min(tag.credit + kCreditPerStep, credit_max()), .idle_steps = tag.idle_steps + 1};
  };
  refill(new_names_);
  for (auto& [name, tag] : tags_) refill(tag);
  absl::erase_if(tags_, [](const auto& entry) { return entry.second.idle_steps > kIdleStepsMax; });
  keys_in_step_ = 0;
}

}  // namespace pinbad::report
