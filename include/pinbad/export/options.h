#pragma once

#include <chrono>
#include <cstddef>
#include <expected>
#include <string>
#include <vector>

#include "pinbad/base/clock.h"
#include "pinbad/http/server.h"

// Each option's comment starts with the name of its setting, if it has one.
namespace pinbad::exporter {

struct PrometheusOptions {
  // prometheus_reports: "table", or "name=table" for metrics called pinba_name_*.
  std::vector<std::string> reports{"script=timeline_by_script_name", "host=timeline_by_hostname",
                                   "server=timeline_by_server_name", "status=timeline_by_status",
                                   "timer=timeline_by_timer"};
  std::size_t keys_max = 500;  // prometheus_keys_max: label sets in each report.
  // prometheus_buckets: the histograms' upper bounds, in seconds.
  std::vector<double> buckets{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10};
};

struct ClickHouseOptions {
  std::string url;                 // clickhouse_url. Empty is off.
  std::string database = "pinba";  // clickhouse_database
  std::string credentials_file;    // clickhouse_credentials_file: one line, "user:password".
  std::string ca_file;             // clickhouse_ca_file. Empty: the system's authorities.
  std::string node;                // clickhouse_node. Empty: this machine's name.
  // clickhouse_timelines
  std::vector<std::string> timelines{
      "timeline",           "timeline_by_script_name", "timeline_by_hostname", "timeline_by_server_name",
      "timeline_by_status", "timeline_by_timer"};
  bool create_tables = true;                          // clickhouse_create_tables
  std::size_t queue_memory = std::size_t{64} << 20U;  // clickhouse_queue_memory: compressed steps that wait.
  Duration timeout = std::chrono::seconds(30);        // clickhouse_timeout: for one request.
  Duration flush_timeout = std::chrono::seconds(5);   // clickhouse_flush_timeout: for what is left at a clean stop.
};

struct Options {
  http::ServerOptions http;  // http_port, of which 0 is off; http_address, else bind_address; http_timeout.
  PrometheusOptions prometheus;
  ClickHouseOptions clickhouse;
};

// For --check-config: reads the files, and binds and sends nothing. The error names the setting and the cause.
[[nodiscard]] std::expected<void, std::string> check(const Options& options);

// For the start-up line: the URL, and the proxy that the environment names for it. Requires a URL that passes check().
[[nodiscard]] std::string clickhouse_route(const ClickHouseOptions& options);

// For `pinbad clickhouse-schema`: the statements that create the database and the table on one server.
[[nodiscard]] std::string clickhouse_schema(const ClickHouseOptions& options);

}  // namespace pinbad::exporter
