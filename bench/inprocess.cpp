// Measures what would take hours over a socket, by driving pinbad's modules on a simulated clock: a full window, an
// hour of timelines, and how cost grows with size. Times are the CPU time of all threads.

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <functional>
#include <map>

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include "ingest/pinba/decoder.h"
#include "pinba.pb.h"
#include "support/stack.h"
#include "workload.h"

namespace pinbad::bench {
namespace {

using namespace std::chrono_literals;

std::string_view text(std::span<char> bytes) { return {bytes.data(), bytes.size()}; }

double nanoseconds(const std::function<void()>& work) {
  const std::clock_t before = std::clock();
  work();
  return 1e9 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

class Rig : public test::Stack {
 public:
  explicit Rig(Duration window = 900s, std::size_t report_memory = std::size_t{512} << 20U)
      : Stack({.pool = {}, .builder = {.window = window, .memory = report_memory}, .catalog = {.window = window}}) {}

  explicit Rig(const Options& options) : Stack(options) {}

  void start(const std::string& comment) {
    const std::string name = fmt::format("t{}", tables_++);
    query(fmt::format("CREATE TABLE {} ENGINE=PINBA COMMENT='{}'", name, comment));
    query("SELECT COUNT(*) FROM " + name);
  }

  void start_standard_reports() {
    for (int number = 1; number <= 18; ++number) start(fmt::format("report{}", number));
    for (const char* type :
         {"tag_info:group", "tag2_info:group,server", "tag_report:group", "tag2_report:group,operation"}) {
      start(fmt::format("{}::95,99", type));
    }
  }

  void send_access_logs() { protocol_ = ingest::Protocol::access_log; }

  // Sends the next `count` datagrams at `rate` a second, and counts them once a second. Returns nanoseconds for each.
  double send(const std::function<std::string_view(std::uint64_t)>& datagram, std::uint64_t count, std::uint64_t rate) {
    const std::uint64_t burst = std::clamp<std::uint64_t>(rate / 400, 1, 50);
    std::vector<ingest::Datagram> batch(burst, {*Address::parse("127.0.0.1"), {}});
    const double total = nanoseconds([&] {
      for (const std::uint64_t end = sent_ + count; sent_ < end;) {
        for (ingest::Datagram& slot : batch) slot.payload = datagram(sent_++);
        intake.accept(0, batch, clock.moment(), protocol_);
        clock.advance(Duration(1s) * burst / rate);
        if (sent_ % rate == 0) builder.catch_up();
      }
      builder.catch_up();
    });
    return total / static_cast<double>(count);
  }

  double send(Stream& stream, std::uint64_t count, std::uint64_t rate) {
    return send([&](std::uint64_t position) { return text(stream.datagram(position)); }, count, rate);
  }

  // The median of five.
  double query_milliseconds(std::string_view statement) {
    std::array<double, 5> runs{};
    for (double& run : runs) run = nanoseconds([&] { query(statement); }) / 1e6;
    std::ranges::sort(runs);
    return runs[2];
  }

 private:
  ingest::Protocol protocol_ = ingest::Protocol::pinba;
  int tables_ = 0;
  std::uint64_t sent_ = 0;
};

void decoder() {
  constexpr std::uint64_t kCount = 2000;
  constexpr int kRounds = 200;
  for (const char* name : {"plain", "timers"}) {
    Stream stream(*parse_workload(name), 1, kCount);
    const auto per_datagram = [&](auto parse) {
      return nanoseconds([&] {
               for (std::uint64_t i = 0; i < kCount * kRounds; ++i) {
                 if (!parse(text(stream.datagram(i % kCount)))) throw std::runtime_error("a datagram did not parse");
               }
             }) /
             (kCount * kRounds);
    };
    ingest::PinbaDecoder decoder;
    fmt::print("decoding `{}`: {:.0f} ns\n", name,
               per_datagram([&](auto bytes) { return decoder.decode(bytes).has_value(); }));
  }
}

void panel() {
  Rig rig;
  Stream stream(Workload::plain, 1, kCycle);
  rig.send(stream, 3600 * 2000, 2000);
  fmt::print("an hour of 500 scripts at 2,000 requests/s: {} rows\n",
             rig.query("SELECT COUNT(*) FROM timeline_by_script_name")[0]);
  const std::map<std::string_view, std::string_view> panels{
      {"rate of each script", "script_name, SUM(req_count) / 60"},
      {"p95 of each script", "script_name, PERCENTILE(req_time_histogram, 95)"},
      {"p95 of all", "'all', PERCENTILE(req_time_histogram, 95)"}};
  for (const auto& [name, columns] : panels) {
    const std::string statement = fmt::format(
        "SELECT UNIX_TIMESTAMP(time) DIV 60 * 60 AS time, {} FROM timeline_by_script_name "
        "WHERE time BETWEEN NOW() - INTERVAL 1 HOUR AND NOW() GROUP BY 1, 2 ORDER BY 1",
        columns);
    fmt::print("  {} by the minute: {:.0f} ms\n", name, rig.query_milliseconds(statement));
  }
  fmt::print("  regressions: {:.0f} ms\n", rig.query_milliseconds("SELECT * FROM regressions LIMIT 5"));
}

void window() {
  Rig rig;
  rig.start_standard_reports();
  Stream stream(Workload::plain, 1, kCycle);
  rig.send(stream, 900 * 20'000, 20'000);
  fmt::print("a full 15-minute window of `plain` at 20,000 requests/s: {:.0f} ns a request",
             rig.send(stream, 60 * 20'000, 20'000));
  fmt::print(", {} MiB of reports\n", rig.builder.usage().bytes >> 20U);
  for (const char* table : {"report_by_script_name", "report_by_hostname_script_and_status"}) {
    fmt::print("  SELECT * FROM {}: {} rows, {:.0f} ms\n", table,
               rig.query(fmt::format("SELECT COUNT(*) FROM {}", table))[0],
               rig.query_milliseconds(fmt::format("SELECT * FROM {}", table)));
  }
}

// The files are in memory, since a day of waiting for a disk would show nothing.
void keep_history() {
  std::string directory = "/dev/shm/pinbad-bench-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) throw std::system_error(errno, std::system_category(), directory);
  const absl::Cleanup remove([&] { std::filesystem::remove_all(directory); });
  test::Stack::Options options{.pool = {}};
  options.catalog.open_history_disk = [&] { return history::open_disk(directory); };
  const auto mebibytes = [](const Rig& rig, std::string_view name) {
    const std::vector<Statistic> all = rig.catalog->statistics();
    return static_cast<double>(std::ranges::find(all, name, &Statistic::name)->value) / kMiB;
  };
  const auto describe = [&](Rig& rig) {
    fmt::print("  rows and requests by script: {}; {:.0f} MiB on disk\n",
               rig.query("SELECT COUNT(*), SUM(req_count) FROM timeline_by_script_name")[0],
               mebibytes(rig, "history_bytes"));
  };
  {
    Rig rig(options);
    Stream stream(Workload::plain, 1, kCycle);
    double saving = 0;
    double most_on_disk = 0;
    for (; options.later < 24h; options.later += history::History::kSaveEvery) {
      rig.send(stream, 5000, 500);
      saving += nanoseconds([&] { rig.catalog->history()->save().value(); });
      most_on_disk = std::max(most_on_disk, mebibytes(rig, "history_bytes"));
    }
    fmt::print(
        "a day of 500 scripts at 500 requests/s: {:.0f} MiB written, in {:.0f} s of CPU; {:.0f} MiB on disk at most\n",
        mebibytes(rig, "history_written_bytes"), saving / 1e9, most_on_disk);
    describe(rig);
  }
  std::optional<Rig> rig;
  const double starting = nanoseconds([&] { rig.emplace(options); });
  fmt::print("it comes back in {:.2f} s of CPU, and takes {:.0f} MiB of memory\n", starting / 1e9,
             mebibytes(*rig, "report_bytes"));
  describe(*rig);
}

void print_growth(std::string_view what, std::uint64_t size,
                  const std::function<double(std::uint64_t)>& cost_per_unit) {
  const double small = cost_per_unit(size);
  const double large = cost_per_unit(10 * size);
  fmt::print("{}, from {} to {}: {:.0f} ns, then {:.0f} ns ({:.2f} times)\n", what, size, 10 * size, small, large,
             large / small);
}

void scaling() {
  Stream plain(Workload::plain, 1, kCycle);
  Stream wide(Workload::wide, 1, 100'000);
  Stream timers(Workload::timers, 1, kCycle);
  const auto in_turn = [&](std::uint64_t scripts) {
    return [&wide, scripts](std::uint64_t position) { return text(wide.datagram(position % scripts)); };
  };
  print_growth("a request, by scripts", 10'000, [&](std::uint64_t scripts) {
    Rig rig;
    rig.start_standard_reports();
    return rig.send(in_turn(scripts), 1'200'000, 20'000);
  });
  print_growth("a request in a report, by reports", 20, [&](std::uint64_t reports) {
    Rig rig;
    for (std::uint64_t i = 0; i < reports; ++i) rig.start(fmt::format("report1::max_time={}", 1000 + i));
    return rig.send(plain, 600'000, 20'000) / static_cast<double>(reports);
  });
  print_growth("a row of SELECT *, by rows", 10'000, [&](std::uint64_t rows) {
    Rig rig;
    rig.send(in_turn(rows), rows, 10'000);
    return rig.query_milliseconds("SELECT * FROM report_by_script_name") * 1e6 / static_cast<double>(rows);
  });
  print_growth("a request of the four-table join, by requests", 100'000, [&](std::uint64_t requests) {
    Rig rig;
    rig.send(timers, requests, 20'000);
    return nanoseconds([&] {
             rig.query(
                 "SELECT r.script_name, tt.value, SUM(t.value) FROM request r, timer t, timertag tt, tag g WHERE "
                 "t.request_id = r.id AND tt.timer_id = t.id AND g.id = tt.tag_id AND g.name = 'group' GROUP BY 1, 2");
           }) /
           static_cast<double>(requests);
  });
}

// The cost of counting alone, for a profiler to look at.
void ingest(Workload workload) {
  Rig rig(15s);
  rig.start_standard_reports();
  if (workload == Workload::nginx) rig.send_access_logs();
  Stream stream(workload, 1, kCycle);
  fmt::print("{:.0f} ns a request\n", rig.send(stream, 600'000, 20'000));
}

int run(std::span<char*> names) {
  const std::map<std::string_view, void (*)()> measurements{
      {"decoder", decoder}, {"history", keep_history}, {"panel", panel}, {"scaling", scaling}, {"window", window}};
  for (const std::string_view name : names) {
    if (const auto workload = parse_workload(name)) {
      ingest(*workload);
    } else if (measurements.contains(name)) {
      measurements.at(name)();
    } else {
      names = {};
      break;
    }
  }
  if (names.empty())
    fmt::print(stderr, "usage: inprocess decoder|history|panel|scaling|window|plain|timers|wide|churn ...\n");
  return names.empty() ? 2 : 0;
}

}  // namespace
}  // namespace pinbad::bench

int main(int argc, char** argv) try {
  return pinbad::bench::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "inprocess: %s\n", error.what());
  return 1;
}
