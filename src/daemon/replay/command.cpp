#include "daemon/replay/command.h"

#include <malloc.h>

#include <algorithm>

#include <fmt/format.h>

#include "daemon/config/config.h"
#include "daemon/failure.h"
#include "daemon/logging.h"
#include "daemon/replay/arguments.h"
#include "daemon/replay/console.h"
#include "daemon/replay/player.h"
#include "daemon/replay/progress_bar.h"
#include "daemon/replay/scratch.h"
#include "daemon/replay/summary.h"
#include "daemon/replay/viewer.h"
#include "pinbad/base/assert.h"
#include "pinbad/catalog/definitions_file_name.h"
#include "pinbad/history/transfer.h"

namespace pinbad::daemon {
namespace {

constexpr Duration kForEver = std::chrono::years(250);  // Longer than any log.

// The daemon's, but that nothing expires and nothing is written outside `scratch`.
DataOptions replay_options(const ReplayArguments& arguments, const Config& config,
                           const std::filesystem::path& scratch) {
  DataOptions options = config.settings;
  options.pool.shards = 1;
  options.catalog.datadir = scratch;
  const bool has_readers = !arguments.statements.empty() || arguments.serve;
  if (!has_readers) {
    // Only the user's statements read raw requests and slow requests.
    options.pool.memory = std::min(options.pool.memory, 16 * kMiB);
    options.builder.slow_requests_per_script = 0;
  }
  options.catalog.serves_only_finder = !has_readers && !config.settings.keep_history;
  if (options.catalog.serves_only_finder) {
    options.catalog.timeline_history =
        std::min(options.catalog.timeline_history, Player::kFineStepsMin * options.catalog.timeline_step);
  } else if (const std::filesystem::path definitions = config.settings.catalog.datadir / catalog::kDefinitionsFileName;
             !config.settings.datadir.empty() && exists(definitions)) {
    copy(definitions, scratch);  // The user's tables and views are filled too.
  }
  if (!config.given.contains("pinba_stats_history")) options.builder.window = options.catalog.window = kForEver;
  options.history = {
      .directory = history::directory_in(scratch), .length = kForEver, .disk = SIZE_MAX, .is_scratch = true};
  return options;
}

ingest::Recording read_files(const std::vector<std::string>& files, const ingest::Rules& rules) {
  ProgressBar bar;
  return {files, rules.formats, [&](std::uint64_t bytes, std::optional<std::uint64_t> total) {
            if (!bar.is_due()) return;
            const double share = total > 0 ? static_cast<double>(bytes) / static_cast<double>(*total) : -1;
            bar.show("Reading", share, fmt::format("{} MiB", bytes / kMiB));
          }};
}

// Null unless the result is to be kept.
std::unique_ptr<history::Transfer> open_transfer(const Settings& settings, const ingest::Recording& recording) {
  if (!settings.keep_history) return nullptr;
  auto transfer = value_or_fail(history::Transfer::open(settings.datadir, recording.first(), recording.last()));
  if (const WallTime oldest = SystemClock().wall() - settings.history.length; recording.first() < oldest) {
    fmt::print(stderr, "pinbad: warning: the daemon will show nothing from before {} UTC; raise history_length\n",
               utc_text(oldest));
  }
  return transfer;
}

void play(Player& player) {
  ProgressBar bar;
  player.play([&](WallTime now) {
    if (!bar.is_due()) return;
    bar.show("Playing", to_seconds(now - player.start()) / to_seconds(player.end() - player.start()), utc_text(now));
  });
}

// Statements find in memory whatever has not been saved. After a save has failed, another says why if that lasts.
void save_if_needed(history::History& history, bool is_kept) {
  const std::vector<Statistic> statistics = history.statistics();
  const auto errors = std::ranges::find(statistics, "history_errors", &Statistic::name);
  PINBAD_ASSERT(errors != statistics.end());
  if (!is_kept && errors->value == 0) return;
  if (const auto saved = history.save(); !saved) throw Failure(saved.error());
}

void print_result(const ReplayArguments& arguments, const ingest::Recording& recording, sql::Engine& engine,
                  const std::optional<PageTotals>& pages) {
  Console console(engine);
  const ingest::ReadingNotes& notes = recording.notes();
  if (arguments.json || !arguments.statements.empty()) fmt::print(stderr, "{}", describe_shortcomings(notes));
  for (const std::string& statement : arguments.statements) {
    arguments.json ? console.print_json(statement) : console.print_tables(statement);
  }
  if (arguments.statements.empty()) {
    console.print_tables("SET time_zone = '+00:00'");
    if (pages) {
      fmt::print("{}{}\n{}\n{}", describe_input(recording), describe_shortcomings(notes), describe_incidents(console),
                 describe_pages(*pages, notes.without_time < notes.requests));
    } else {
      console.print_json(console.select_all("incidents") + " ORDER BY started, id");
    }
  }
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the result");
}

}  // namespace

void run_replay(std::span<const std::string> words, const Environment& environment) try {
  const ReplayArguments arguments = parse_replay_arguments(words);
  const Config config = load_config(arguments.settings, environment, DiskFiles());
  for (const std::string& warning : config.warnings) fmt::print(stderr, "pinbad: warning: {}\n", warning);
  const ingest::Rules rules = rules_of(config.settings);
  const auth::Security security =
      arguments.serve ? prepare(config.settings, environment, DiskFiles()).security : auth::Security();

#ifdef __GLIBC__
  // A replay frees and allocates in a second what a daemon does in hours, so giving memory back is not worth its cost.
  mallopt(M_MMAP_THRESHOLD, 8 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 16 * kMiB);
#endif
  Scratch scratch;
  const LogWriter log_writer(environment);
  const Log& log = log_writer.log();
  log.set_level(config.given.contains("log_level") ? config.settings.log_level : LogLevel::error);

  ingest::Recording recording = read_files(arguments.files, rules);
  std::unique_ptr<history::Transfer> transfer = open_transfer(config.settings, recording);
  const DataOptions options = replay_options(arguments, config, scratch.directory());
  Player player(recording, options, rules, log);
  Viewer viewer(player.data(), player.end(), config.settings, log);
  if (arguments.serve) viewer.listen(config, security);
  std::optional<PageTotals> pages;  // For the summary.
  if (arguments.statements.empty() && !arguments.json) pages.emplace(player.data().builder, kForEver);
  play(player);
  save_if_needed(*player.data().history, transfer != nullptr);
  if (transfer) {
    value_or_fail(std::exchange(transfer, nullptr)->add(options.history.directory));
    fmt::print(stderr, "The history in {} now has this period.\n", config.settings.datadir);
  }
  print_result(arguments, recording, viewer.engine(), pages);
  if (arguments.serve)
    scratch.wait_for_signal([&] { fmt::print(stderr, "\n{}\nCtrl-C ends it.\n", viewer.start(player.start())); });
} catch (const std::system_error& error) {
  if (error.code() != std::errc::broken_pipe) throw;  // Otherwise its reader, such as head, has had enough.
}

}  // namespace pinbad::daemon
