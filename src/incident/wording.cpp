#include "incident/wording.h"

#include <algorithm>
#include <utility>

#include <fmt/chrono.h>

#include "pinbad/base/memory.h"
#include "pinbad/incident/incident.h"

namespace pinbad::incident {
namespace {

// Two significant digits, or all those before the point.
std::string number_text(double number) {
  if (number >= 10 || number < 1e-4) return fmt::format("{:.0f}", number);
  return fmt::format("{:.2g}", number);
}

std::string period_text(Duration period) {
  const double seconds = to_seconds(period);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : number_text(seconds / 3600) + " h";
}

std::string key_text(const Key& key) {
  switch (key.dimension) {
    case Dimension::all:
      return "all";
    case Dimension::script_name:
      return "script_name=" + key.value;
    case Dimension::hostname:
      return "hostname=" + key.value;
    case Dimension::server_name:
      return "server_name=" + key.value;
    case Dimension::tag:
      return fmt::format("tag.{}={}", key.name, key.value);
    case Dimension::timer:
      return key.value;
    case Dimension::timer_tag:
      return fmt::format("{}={}", key.name, key.value);
  }
  std::unreachable();
}

// Such as "/cart", "Host web3", "/cart on host web3" or "Traffic with customer=acme".
std::string subject_text(std::span<const Key> scope) {
  if (scope.empty()) return "The whole site";
  std::string text;
  for (const Key& key : scope) {
    const bool first = text.empty();
    if (key.dimension == Dimension::script_name) text += key.value.empty() ? "The script with no name" : key.value;
    if (key.dimension == Dimension::hostname) text += (first ? "Host " : " on host ") + key.value;
    if (key.dimension == Dimension::server_name) text += (first ? "Server " : " on server ") + key.value;
    if (key.dimension == Dimension::tag) text += (first ? "Traffic with " : " with ") + tags_text({&key, 1});
  }
  return text;
}

std::string slower_text(const Incident& incident, bool open, std::string_view when) {
  const auto& [before, during, mean_ratio, of_timer] = incident.levels;
  const Cause& cause = incident.cause;
  const double p95_ratio = before > 0 ? during / before : 0;
  const bool by_mean = p95_ratio < std::min(mean_ratio, 2.0);
  const std::string ratio = number_text(by_mean ? mean_ratio : p95_ratio);
  const std::string figures =
      fmt::format("{}{} (p95 {} to {})", by_mean ? "on average " : "", when, time_text(before), time_text(during));
  const std::string subject = subject_text(cause.scope);
  const std::string timer = tags_text(cause.timer);
  const bool more_calls = cause.timer_change == TimerChange::more_calls;
  if (of_timer) {
    return fmt::format("{} {} {} times longer for {} {}: {}", subject, open ? "waits" : "waited", ratio, timer, figures,
                       more_calls ? "each request makes more calls" : "the calls got slower");
  }
  std::string text = fmt::format("{} {} {} times slower {}", subject, open ? "is" : "was", ratio, figures);
  if (timer.empty()) return text;
  return more_calls ? fmt::format("{}: each request makes more calls to {}", text, timer)
                    : fmt::format("{}: calls to {} got slower", text, timer);
}

std::string change_text(const Incident& incident, bool open, std::string_view when) {
  const std::string subject = subject_text(incident.cause.scope);
  const double before = incident.levels.before;
  const double during = incident.levels.during;
  const std::string ratio = before > 0 ? number_text(during / before) + " times" : "far more than";
  switch (incident.kind) {
    case Kind::slower:
      return slower_text(incident, open, when);
    case Kind::errors:
      return fmt::format("{} {} {}% of its requests {} ({}% before)", subject, open ? "fails" : "failed",
                         number_text(100 * during), when, number_text(100 * before));
    case Kind::traffic:
      return fmt::format("{} {} {} its usual requests {} ({} to {} a second)", subject, open ? "has" : "had", ratio,
                         when, number_text(before), number_text(during));
    case Kind::silence:
      return fmt::format("{} {} silent {} ({} requests a second before)", subject, open ? "is" : "was", when,
                         number_text(before));
    case Kind::memory:
      return fmt::format("{} {} {} its usual memory {} ({} to {} a request)", subject, open ? "uses" : "used", ratio,
                         when, bytes_text(before), bytes_text(during));
  }
  std::unreachable();
}

}  // namespace

std::string time_text(double seconds) {
  return seconds < 1 ? number_text(seconds * 1000) + " ms" : number_text(seconds) + " s";
}

std::string bytes_text(double bytes) {
  return bytes < kMiB ? number_text(bytes / kKiB) + " KiB" : number_text(bytes / kMiB) + " MiB";
}

std::string_view name_of(Kind kind) {
  switch (kind) {
    case Kind::slower:
      return "slower";
    case Kind::errors:
      return "errors";
    case Kind::traffic:
      return "traffic";
    case Kind::silence:
      return "silence";
    case Kind::memory:
      return "memory";
  }
  std::unreachable();
}

std::string_view name_of(TimerChange change) {
  return change == TimerChange::more_calls ? "more calls" : "slower calls";
}

std::string scope_text(std::span<const Key> scope) {
  std::string text;
  for (const Key& key : scope) text += (text.empty() ? "" : ",") + key_text(key);
  return scope.empty() ? key_text({}) : text;
}

std::string tags_text(std::span<const Key> tags) {
  std::string text;
  for (const Key& tag : tags) text += fmt::format("{}{}={}", text.empty() ? "" : ",", tag.name, tag.value);
  return text;
}

std::string summary(const Incident& incident) {
  const bool open = !incident.ended;
  const std::string started =
      fmt::format("{:%T} UTC", fmt::gmtime(std::chrono::system_clock::to_time_t(incident.started)));
  const std::string when =
      open ? fmt::format("since {}", started)
           : fmt::format("from {} for {}", started, period_text(*incident.ended - incident.started));
  std::string text = change_text(incident, open, when) + '.';
  if (const auto& tag = incident.cause.coincides_with) text += fmt::format(" It came with {}.", tags_text({&*tag, 1}));
  return text;
}

}  // namespace pinbad::incident
