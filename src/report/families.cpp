#include "report/families.h"

#include <algorithm>
#include <ranges>

namespace pinbad::report {

void Families::join(const ReportRef& report) {
  if (report->spec.family == 0 || members_.contains(report->serial)) return;
  ReportSpec whole = report->spec;
  std::vector<Member*> relatives;
  for (Member& member : members_ | std::views::values) {
    ReportSpec with_these_keys = member.report->spec;
    with_these_keys.keys = whole.keys;
    if (with_these_keys != whole) continue;
    relatives.push_back(&member);
    for (const Attribute& key : member.report->spec.keys) {
      if (std::ranges::count(whole.keys, key) == 0) whole.keys.push_back(key);
    }
  }

  ReportRef source = relatives.empty() ? nullptr : relatives.front()->newest_source;
  const auto is_counted = [&](const Attribute& key) { return std::ranges::count(source->spec.keys, key) > 0; };
  if (!source || !std::ranges::all_of(report->spec.keys, is_counted)) {
    CompiledSpec::Tests no_tests(whole.filters.size());
    source = std::make_shared<CompiledSpec>(CompiledSpec{next_serial_++, std::move(whole), std::move(no_tests)});
    for (Member* relative : relatives) relative->newest_source = source;
  }
  members_[report->serial] = {report, source, source};
}

const ReportRef& Families::source_of(const ReportRef& report) const {
  const auto member = members_.find(report->serial);
  return member == members_.end() ? report : member->second.source;
}

void Families::update(const std::function<bool(const ReportRef&, const ReportRef&)>& can_replace) {
  std::erase_if(members_, [](const auto& entry) { return entry.second.report.use_count() == 1; });
  for (auto& [report, source, newest] : members_ | std::views::values) {
    if (source != newest && can_replace(newest, source)) source = newest;
  }
}

std::map<std::uint64_t, std::vector<std::uint64_t>> Families::members_by_source() const {
  std::map<std::uint64_t, std::vector<std::uint64_t>> lists;
  for (const auto& [serial, member] : members_) lists[member.source->serial].push_back(serial);
  return lists;
}

}  // namespace pinbad::report
