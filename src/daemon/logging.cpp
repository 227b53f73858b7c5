#include "daemon/logging.h"

#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <memory>
#include <utility>

#include <spdlog/async.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace pinbad::daemon {
namespace {

// The variable is inherited, so it counts only while it still describes standard error.
bool standard_error_is_journal(const Environment& environment) {
  const auto stream = environment.find("JOURNAL_STREAM");
  struct stat file{};
  return stream != environment.end() && fstat(STDERR_FILENO, &file) == 0 &&
         stream->second == fmt::format("{}:{}", file.st_dev, file.st_ino);
}

int syslog_priority(spdlog::level::level_enum level) {
  if (level >= spdlog::level::err) return LOG_ERR;
  if (level == spdlog::level::warn) return LOG_WARNING;
  return level == spdlog::level::info ? LOG_INFO : LOG_DEBUG;
}

class JournalFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& line) override {
    const std::string text = fmt::format("<{}>{}\n", syslog_priority(message.level), message.payload);
    line.append(text.data(), text.data() + text.size());
  }

  [[nodiscard]] std::unique_ptr<formatter> clone() const override { return std::make_unique<JournalFormatter>(); }
};

}  // namespace

LogWriter::LogWriter(const Environment& environment) {
  constexpr std::size_t kLinesWaitingMax = 1024;
  queue_ = std::make_shared<spdlog::details::thread_pool>(kLinesWaitingMax, /*threads_n=*/1,
                                                          [] { pthread_setname_np(pthread_self(), "log"); });
  auto logger = std::make_shared<spdlog::async_logger>("pinbad", std::make_shared<spdlog::sinks::stderr_sink_mt>(),
                                                       queue_, spdlog::async_overflow_policy::overrun_oldest);
  if (standard_error_is_journal(environment)) {
    logger->set_formatter(std::make_unique<JournalFormatter>());
  } else {
    logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  }
  log_ = Log(std::move(logger));
}

void LogWriter::report_dropped_lines() {
  const std::size_t before = std::exchange(dropped_, queue_->overrun_counter());
  if (dropped_ > before) log_.error(fmt::format("standard error was too slow: {} lines so far were dropped", dropped_));
}

}  // namespace pinbad::daemon
