#include <fmt/core.h>

#include "catalog/tables/provider.h"

namespace pinbad::catalog {
namespace {

constexpr std::string_view kHistory = "time >= NOW() - INTERVAL 16 MINUTE";

// The steps of the last minute; or the newer half of them, until there are two minutes of history.
constexpr std::string_view kIsRecent = R"(UNIX_TIMESTAMP(time) >= (
  SELECT GREATEST(UNIX_TIMESTAMP() - 60, (UNIX_TIMESTAMP(MIN(time)) + UNIX_TIMESTAMP(MAX(time))) / 2)
  FROM {built_in}.timeline WHERE {history}))";

// The score adds up ratios, so that size does not count: 1 for each doubling of p95, 1 for each 10 points of error
// share, and a quarter for each doubling or halving of the rate. The constants keep small numbers from making large
// ratios, and a script with under 20 requests on either side is trusted in proportion.
constexpr std::string_view kSelect = R"(
SELECT script_name,
  ROUND(IFNULL(GREATEST(LOG2((p95 + 0.005) / (p95_before + 0.005)), 0), 0) * LEAST(n, n_before, 20) / 20
    + IFNULL(GREATEST(error_share - IFNULL(error_share_before, 0), 0), 0) * 10 * LEAST(n, 20) / 20
    + IFNULL(ABS(LOG2((n + 20) / (n_before * seconds / seconds_before + 20))), 0) / 4, 3) AS score,
  n / seconds AS req_per_sec, n_before / seconds_before AS req_per_sec_before, p95, p95_before,
  error_share, error_share_before
FROM (
  SELECT script_name,
    SUM(IF(recent, n, 0)) AS n, SUM(IF(recent, 0, n)) AS n_before,
    MAX(IF(recent, errors / n, NULL)) AS error_share, MAX(IF(recent, NULL, errors / n)) AS error_share_before,
    MAX(IF(recent, p95, NULL)) AS p95, MAX(IF(recent, NULL, p95)) AS p95_before
  FROM (
    SELECT script_name, {is_recent} AS recent, CAST(SUM(req_count) AS DOUBLE) AS n,
      CAST(SUM(error_count) AS DOUBLE) AS errors, PERCENTILE(req_time_histogram, 95) AS p95
    FROM {built_in}.timeline_by_script_name WHERE {history} GROUP BY 1, 2
  ) AS sides GROUP BY script_name
) AS scripts, (
  SELECT NULLIF(SUM(IF({is_recent}, step_seconds, 0)), 0) AS seconds,
    NULLIF(SUM(IF({is_recent}, 0, step_seconds)), 0) AS seconds_before
  FROM {built_in}.timeline WHERE {history}
) AS periods
ORDER BY score DESC, script_name)";

}  // namespace

ProviderRef regressions_provider() {
  const auto view = std::make_shared<TableProvider>();
  view->columns = {{"script_name", sql::Type::text, pool::kTextBytesMax}};
  for (const char* name :
       {"score", "req_per_sec", "req_per_sec_before", "p95", "p95_before", "error_share", "error_share_before"}) {
    view->columns.push_back({name, sql::Type::real});
  }
  const auto built_in = fmt::arg("built_in", kBuiltInDatabase);
  const auto history = fmt::arg("history", kHistory);
  const std::string is_recent = fmt::format(fmt::runtime(kIsRecent), built_in, history);
  view->view_select = fmt::format(fmt::runtime(kSelect), built_in, history, fmt::arg("is_recent", is_recent));
  return view;
}

}  // namespace pinbad::catalog
