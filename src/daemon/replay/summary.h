#pragma once

#include <string>

#include "daemon/replay/console.h"
#include "daemon/replay/page_totals.h"
#include "pinbad/ingest/recording.h"

// What a replay says to a person. Each function gives whole lines.
namespace pinbad::daemon {

// Such as "2026-12-25 19:32:43", in UTC.
[[nodiscard]] std::string utc_text(WallTime time);

// The period, and how many lines were read and skipped.
[[nodiscard]] std::string describe_input(const ingest::Recording& recording);

// The skipped lines by reason, and what else the files lack. Empty if all was read in full.
[[nodiscard]] std::string describe_shortcomings(const ingest::ReadingNotes& notes);

// `console` must be in UTC.
[[nodiscard]] std::string describe_incidents(Console& console);

// The pages that took most time, or without times, those with most requests.
[[nodiscard]] std::string describe_pages(const PageTotals& totals, bool has_times);

}  // namespace pinbad::daemon
