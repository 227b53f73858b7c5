#include "daemon/replay/summary.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pinbad/base/printable.h"

namespace pinbad::daemon {
namespace {

// With commas between the thousands.
std::string grouped(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string length_text(std::optional<Duration> length) {
  if (!length) return "-";
  const double seconds = to_seconds(*length);
  constexpr double kMinute = 60;
  constexpr double kHour = 60 * kMinute;
  constexpr double kDay = 24 * kHour;
  if (seconds < 0.01) return fmt::format("{:.1f} ms", seconds * 1000);
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 2 * kMinute) return fmt::format("{:.1f} s", seconds);
  if (seconds < 2 * kHour) return fmt::format("{:.0f} min", seconds / kMinute);
  return seconds < 2 * kDay ? fmt::format("{:.1f} h", seconds / kHour) : fmt::format("{:.1f} days", seconds / kDay);
}

}  // namespace

std::string utc_text(WallTime time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromChrono(time), absl::UTCTimeZone());
}

std::string describe_input(const ingest::Recording& recording) {
  const ingest::ReadingNotes& notes = recording.notes();
  return fmt::format("From {} to {} UTC ({}).\nRead {}: {}, and {} skipped.\n", utc_text(recording.first()),
                     utc_text(recording.last()), length_text(recording.last() - recording.first()),
                     counted(notes.lines, "line"), counted(notes.requests, "request"),
                     grouped(notes.lines - notes.requests));
}

std::string describe_shortcomings(const ingest::ReadingNotes& notes) {
  std::string text;
  for (const auto& [reason, lines, places] : notes.skipped) {
    text += fmt::format("Skipped {}: {}.\n  At {}{}\n", counted(lines, "line"), reason,
                        printable(fmt::to_string(fmt::join(places, ", "))), lines > places.size() ? ", and more" : "");
  }
  for (const std::string& damage : notes.damaged_files) text += printable(damage) + ".\n";
  if (notes.unlike_formats > 0) {
    text += fmt::format("access_log_format does not fit {}; a built-in format does.\n",
                        counted(notes.unlike_formats, "line"));
  }
  if (notes.without_time > 0) {
    text += fmt::format("Request times are missing from {}, so only rates and errors are known of those.\n",
                        counted(notes.without_time, "line"));
    if (notes.with_unread == 0)
      text += "  For times, add $request_time to nginx's log_format, or %D to Apache's LogFormat.\n";
  }
  if (notes.with_unread > 0) {
    text += fmt::format("Fields at the end of {} were not read, such as: {}\n", counted(notes.with_unread, "line"),
                        printable(notes.unread_example));
    text += "  The setting access_log_format reads them: give it your server's whole format.";
    if (!notes.fuller_format.empty()) {
      text += fmt::format(" It may be:\n  --access-log-format='{}'",
                          absl::StrReplaceAll(printable(notes.fuller_format), {{"'", ""}}));
    }
    text += '\n';
  }
  return text;
}

std::string describe_incidents(Console& console) {
  const TextTable incidents = console.query(
      "SELECT DATE(started), severity, summary FROM incidents WHERE merged_into IS NULL ORDER BY started, id");
  if (incidents.rows.empty()) return "No incidents.\n";
  std::string text = counted(incidents.rows.size(), "incident") + ":\n";
  for (const auto& row : incidents.rows) text += fmt::format("  {}  {:8}  {}\n", row[0], row[1], row[2]);
  return text;
}

std::string describe_pages(const PageTotals& totals, bool has_times) {
  constexpr std::size_t kPagesShown = 10;
  const PageTotals::Ranking ranking = totals.rank(kPagesShown, has_times);
  TextTable table;
  if (has_times) table.names = {"time", "share", "median", "p95"};
  table.names.insert(table.names.end(), {"requests", "errors", "page"});
  table.is_number.assign(table.names.size(), true);
  table.is_number.back() = false;
  for (const PageTotals::Page& page : ranking.pages) {
    std::vector<std::string>& row = table.rows.emplace_back();
    if (has_times) {
      const std::string share = ranking.time > Duration()
                                    ? fmt::format("{:.0f}%", 100 * to_seconds(page.time) / to_seconds(ranking.time))
                                    : "-";
      row = {length_text(page.time), share, length_text(page.median), length_text(page.p95)};
    }
    row.insert(row.end(), {grouped(page.requests), grouped(page.errors), printable(page.name)});
  }
  std::string text =
      fmt::format("The pages {}:\n{}", has_times ? "that took most time" : "with most requests", table.to_string("  "));
  if (ranking.stats.overflowed) {
    text += fmt::format("The log has more names than pinba_report_memory holds, so the later ones count as {}.\n",
                        report::kOtherKey);
  }
  if (ranking.stats.shortened)
    text += fmt::format("That is only the last {}, since pinba_report_memory was full.\n",
                        length_text(ranking.stats.covered));
  return text;
}

}  // namespace pinbad::daemon
