#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "pinbad/report/compiled_spec.h"

namespace pinbad::report {

// Says which report counts for each member of a family; see ReportSpec::family. That *source* has the keys of the
// members that have started, and no others, so a table that nobody reads costs nothing.
//
// When a member brings a new key, the family gets a new source, which has only what the pool can give it. So the older
// members stay with their source until the new one covers as much. Not thread-safe.
class Families {
 public:
  // Makes the report a member, if it is of a family and is none yet.
  void join(const ReportRef& report);

  // The report itself, unless it is a member.
  [[nodiscard]] const ReportRef& source_of(const ReportRef& report) const;

  // Forgets the members that nobody refers to, and moves each other one to its family's newest source, if that
  // can_replace() the one that it has. A source lasts for as long as a member has it or waits for it.
  void update(const std::function<bool(const ReportRef& newer, const ReportRef& older)>& can_replace);

  [[nodiscard]] std::size_t member_count() const { return members_.size(); }

  // The serial numbers of each source's members, by its own.
  [[nodiscard]] std::map<std::uint64_t, std::vector<std::uint64_t>> members_by_source() const;

 private:
  struct Member {
    ReportRef report;
    ReportRef source;
    ReportRef newest_source;
  };

  std::map<std::uint64_t, Member> members_;              // By serial number.
  std::uint64_t next_serial_ = std::uint64_t{1} << 63U;  // Of sources; beyond any that the builder gives out.
};

}  // namespace pinbad::report
