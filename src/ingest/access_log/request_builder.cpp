#include "ingest/access_log/request_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ingest/access_log/route.h"
#include "ingest/access_log/scan.h"
#include "pinbad/base/text.h"

namespace pinbad::ingest {
namespace {

// Negative numbers and NaN give 0, and those that do not fit give the largest that does.
std::uint32_t to_count(double number) {
  constexpr double kMax = std::numeric_limits<std::uint32_t>::max();
  return number > 0 ? static_cast<std::uint32_t>(std::min(number, kMax)) : 0;
}

// The `dur` among a metric's parameters. A metric need not have one; one that is not a number gives NaN.
double milliseconds_of(std::string_view parameters) {
  while (!parameters.empty()) {
    std::string_view value = take_until_unquoted(parameters, ';');
    if (!equals_ignoring_case(trim(take_until(value, '=')), "dur")) continue;
    value = trim(value);
    if (take_prefix(value, "\"")) value = value.substr(0, value.find('"'));
    return to_number(value).value_or(NAN);
  }
  return 0;
}

}  // namespace

void RequestBuilder::clear() {
  decoded_ = {};
  words_.clear();
  tags_.clear();
  timers_.clear();
  timer_tags_.clear();
  timer_tags_used_ = 0;
  groups_.clear();
}

// A word's index fits: a tag of the line's own takes 6 bytes or more of it, and other tags end with kTimersMax.
void RequestBuilder::append_tag(std::string_view name, std::string_view value, std::vector<pool::NewTag>& tags) {
  if (name.empty() || value.empty()) return;
  tags.push_back({static_cast<std::uint16_t>(words_.size()), static_cast<std::uint16_t>(words_.size() + 1)});
  words_.push_back(name);
  words_.push_back(value);
}

void RequestBuilder::add_tag(std::string_view name, std::string_view value) { append_tag(name, value, tags_); }

void RequestBuilder::add_timer_tag(std::string_view name, std::string_view value) {
  append_tag(name, value, timer_tags_);
}

void RequestBuilder::end_timer(double seconds, double hits) {
  pool::TimerNumbers numbers{.hits = to_count(hits), .value = decoded_.checked_time(seconds)};
  if (numbers.hits == 0 && numbers.value > 0) numbers.hits = 1;
  const std::size_t tag_count = timer_tags_.size() - timer_tags_used_;
  if (numbers.hits == 0 || tag_count == 0) {
    ++decoded_.timers_ignored;
    timer_tags_.resize(timer_tags_used_);
    return;
  }
  timers_.push_back({numbers, static_cast<std::uint16_t>(tag_count)});
  timer_tags_used_ = timer_tags_.size();
}

void RequestBuilder::add_hit(std::string_view group, std::string_view server, double seconds) {
  constexpr std::size_t kGroupsMax = 64;  // Bounds the search. Further groups get a timer for each hit.
  if (group.empty() || timers_.size() > kTimersMax) return;
  const auto known =
      std::ranges::find_if(groups_, [&](const Group& each) { return each.name == group && each.server == server; });
  if (known != groups_.end()) {
    pool::TimerNumbers& numbers = timers_[known->timer].numbers;
    ++numbers.hits;
    numbers.value = decoded_.checked_time(numbers.value + decoded_.checked_time(seconds));
    return;
  }
  if (groups_.size() < kGroupsMax) groups_.push_back({group, server, timers_.size()});
  add_timer_tag("group", group);
  add_timer_tag("server", server);
  end_timer(seconds, 1);
}

void RequestBuilder::add_server_timing(std::string_view header) {
  while (!header.empty()) {
    std::string_view metric = take_until_unquoted(header, ',');
    const std::string_view name = trim(take_until(metric, ';'));
    add_hit(name, "", milliseconds_of(metric) / 1000);
  }
}

Decoded RequestBuilder::finish(const LogFields& fields) {
  if (timers_.size() > kTimersMax) return fault(Drop::too_large, "the line has more than 1,000 timers");
  decoded_.lacks_hostname = fields.host.empty();
  decoded_.request = {
      .hostname = fields.host,
      .server_name = fields.server,
      .script_name = fields.route.empty() ? route_of(fields.uri, fields.status == 404, route_) : fields.route,
      .schema = fields.schema,
      .numbers = {.request_count = 1,
                  .document_size = to_count(fields.bytes),
                  .memory_peak = to_count(fields.memory),
                  .memory_footprint = to_count(fields.memory),
                  .status = to_count(fields.status),
                  .time = decoded_.checked_time(fields.seconds)},
      .words = words_,
      .tags = tags_,
      .timers = timers_,
      .timer_tags = timer_tags_};
  return decoded_;
}

}  // namespace pinbad::ingest
