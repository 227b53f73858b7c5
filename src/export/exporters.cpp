#include "pinbad/export/exporters.h"

#include <algorithm>
#include <condition_variable>
#include <iterator>
#include <optional>
#include <thread>

#include <fmt/core.h>

#include "export/clickhouse/clickhouse_sender.h"
#include "export/clickhouse/step_collector.h"
#include "export/http_server.h"
#include "export/prometheus/own_metrics.h"
#include "export/prometheus/report_metrics.h"

namespace pinbad::exporter {

constexpr auto kTick = std::chrono::milliseconds(500);

class Exporters::Impl {
 public:
  Impl(const Options& options, const Sources& sources, const Log& log, std::unique_ptr<HttpServer> http)
      : sources_(sources), started_(sources.clock.wall()), http_(std::move(http)) {
    if (http_) reports_.emplace(options.prometheus, sources, log);
    if (options.clickhouse.url.empty()) return;
    sender_.emplace(options.clickhouse, sources.clock, log);
    collector_.emplace(options.clickhouse, sources, log, [this](Batch batch) { sender_->submit(std::move(batch)); });
  }

  void start() {
    if (!http_ && !sender_) return;
    tick();
    if (http_) {
      http_->start(
          {{"/metrics", [this] { return metrics(); }, /*slow=*/true}, {"/healthz", [this] { return health(); }}});
    }
    if (sender_) sender_->start();
    ticker_ = std::jthread([this](const std::stop_token& stop) { keep_ticking(stop); });
  }

  void stop() {
    if (!ticker_.joinable()) return;
    ticker_.request_stop();
    ticker_.join();
    if (http_) http_->stop();
    if (!sender_) return;
    collector_->collect_all();
    sender_->stop();
  }

  [[nodiscard]] std::vector<std::string> http_endpoints() const {
    return http_ ? http_->endpoints() : std::vector<std::string>();
  }

  [[nodiscard]] std::vector<sql::NamedValue> status() const {
    std::vector<sql::NamedValue> rows;
    for (const catalog::Statistic& each : statistics()) {
      rows.push_back({fmt::format("Pinba_{}{}{}", each.name, each.reason.empty() ? "" : "_", each.reason),
                      static_cast<std::int64_t>(each.value)});
    }
    if (sender_) rows.push_back({"Pinba_clickhouse_last_error", sender_->last_error()});
    return rows;
  }

 private:
  void keep_ticking(const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any alarm;
    std::unique_lock lock(mutex);
    while (!alarm.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) tick();
  }

  void tick() {
    if (reports_) reports_->follow_tables();
    if (collector_) collector_->collect_closed();
  }

  [[nodiscard]] std::vector<catalog::Statistic> statistics() const {
    std::vector<catalog::Statistic> all;
    if (http_) all = http_->statistics();
    if (sender_) std::ranges::copy(sender_->statistics(), std::back_inserter(all));
    if (collector_) std::ranges::copy(collector_->statistics(), std::back_inserter(all));
    return all;
  }

  [[nodiscard]] Page metrics() {
    Exposition out;
    write_process(started_, out);
    write_statistics(sources_.catalog.statistics(), out);
    write_statistics(statistics(), out);
    if (sources_.sql_status) write_sql_status(sources_.sql_status(), out);
    reports_->write(out);
    return {.content_type = std::string(kExpositionType), .body = out.take()};
  }

  [[nodiscard]] Page health() const {
    const auto healthy = sources_.health();
    return healthy ? Page{.body = "ok\n"} : Page{.status = 503, .body = healthy.error() + "\n"};
  }

  const Sources sources_;
  const WallTime started_;
  std::unique_ptr<HttpServer> http_;
  std::optional<ReportMetrics> reports_;
  std::optional<ClickHouseSender> sender_;
  std::optional<StepCollector> collector_;  // The ticker's, while that runs.
  std::jthread ticker_;
};

std::expected<std::unique_ptr<Exporters>, std::string> Exporters::open(const Options& options, const Sources& sources,
                                                                       const Log& log) {
  if (auto checked = check(options); !checked) return std::unexpected(std::move(checked).error());
  std::unique_ptr<HttpServer> http;
  if (options.http.port != 0) {
    auto listening = HttpServer::listen(options.http, sources.clock, log);
    if (!listening) return std::unexpected(std::move(listening).error());
    http = std::move(*listening);
  }
  return std::unique_ptr<Exporters>(new Exporters(std::make_unique<Impl>(options, sources, log, std::move(http))));
}

Exporters::Exporters(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Exporters::~Exporters() { stop(); }

void Exporters::start() { impl_->start(); }
void Exporters::stop() { impl_->stop(); }
std::vector<std::string> Exporters::http_endpoints() const { return impl_->http_endpoints(); }
std::vector<sql::NamedValue> Exporters::status() const { return impl_->status(); }

}  // namespace pinbad::exporter
