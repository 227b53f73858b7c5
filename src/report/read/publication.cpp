#include "report/read/publication.h"

#include <algorithm>

#include "pinbad/base/assert.h"
#include "pinbad/pool/pool.h"

namespace pinbad::report {

void ReadRequest::include(const ReadRequest& other) {
  reports.insert(reports.end(), other.reports.begin(), other.reports.end());
  stats |= other.stats;
  raw |= other.raw;
  slow_requests |= other.slow_requests;
  tags |= other.tags;
  samples |= other.samples;
}

bool Publication::covers(const ReadRequest& request) const {
  return (!request.stats || followers.stats) && (!request.raw || followers.raw) &&
         (!request.slow_requests || followers.slow_requests) && (!request.tags || followers.tags) &&
         (!request.samples || followers.samples) &&
         std::ranges::all_of(request.reports,
                             [this](const ReportRef& report) { return reports.contains(report->serial); });
}

Reading Publication::reading(const ReadRequest& request, Instant asked) const {
  PINBAD_ASSERT(covers(request));
  Reading reading{.lag = std::max(asked - horizon, Duration(0))};
  std::size_t held_bytes = (request.slow_requests ? slow_request_bytes : 0) + (request.samples ? sample_bytes : 0);
  const SharedPages<TextPage>* texts = nullptr;
  for (const ReportRef& report : request.reports) {
    const Snapshot& snapshot = *reading.reports.emplace_back(reports.at(report->serial));
    if (std::ranges::count(reading.reports, reading.reports.back()) > 1) continue;
    reading.list_bytes += snapshot.list_bytes();
    held_bytes += snapshot.stats.bytes;
    if (snapshot.text_pages) texts = snapshot.text_pages.get();
  }
  if (texts != nullptr) {
    reading.list_bytes += std::span(*texts).size_bytes();
    held_bytes += text_bytes;
  }

  const auto take = [&](auto Reading::* part, bool is_wanted, auto bytes_of) {
    if (!is_wanted) return;
    reading.*part = followers.*part;
    reading.list_bytes += bytes_of(*(followers.*part));
  };
  take(&Reading::stats, request.stats, [](const auto& stats) { return stats.size() * 2 * sizeof(ReportStats); });
  take(&Reading::raw, request.raw, [](const pool::Extent& raw) { return std::span(raw.spans).size_bytes(); });
  take(&Reading::slow_requests, request.slow_requests, [](const auto& list) { return std::span(list).size_bytes(); });
  take(&Reading::tags, request.tags, [](const auto& tags) { return tags.size() * 4 * sizeof(SeenTag); });
  take(&Reading::samples, request.samples, [](const auto& list) { return std::span(list).size_bytes(); });
  reading.raw_gap = followers.raw_gap;
  if (held_bytes > 0) reading.hold = std::make_shared<Hold>(Hold{held_bytes, horizon});
  return reading;
}

}  // namespace pinbad::report
