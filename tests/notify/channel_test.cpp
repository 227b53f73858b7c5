// What each destination is told, and when.
#include "notify/channel.h"

#include <array>

#include "notify/helpers.h"

namespace pinbad::notify {
namespace {

using enum Format;

class Line {
 public:
  explicit Line(Format format) : channel(destination_of(format), {}, counts, {}) {}

  void show(const std::vector<Alert>& alerts) { channel.update(alerts, options, clock.moment()); }

  // Answers the request that is due, and gives its messages as "EVENT KEY".
  Lines answer(Delivery::Result result = Delivery::Result::accepted, Duration retry_after = {}) {
    constexpr std::array kNames{"opened", "escalated", "changed", "reminder", "acknowledged", "muted", "ended", "lost"};
    const std::vector<Message> messages = channel.due(clock.now());
    if (!messages.empty()) channel.record({result, "an answer", retry_after}, messages, clock.now());
    Lines lines;
    for (const Message& each : messages) {
      lines.push_back(fmt::format("{} {}", kNames.at(static_cast<std::size_t>(each.event)), each.key));
    }
    return lines;
  }

  // All that is sent after a step with these alerts.
  Lines step(const std::vector<Alert>& alerts, Duration length = 10s) {
    clock.advance(length);
    show(alerts);
    Lines lines;
    while (!channel.outbox.waiting.empty()) std::ranges::move(answer(), std::back_inserter(lines));
    return lines;
  }

  // How long it takes until the next request is due.
  Duration wait() {
    const Instant from = clock.now();
    while (channel.due(clock.now()).empty() && clock.now() < from + 1h) clock.advance(500ms);
    return clock.now() - from;
  }

  ManualClock clock;
  Options options{.node = "web1"};
  DeliveryCounts counts;
  Channel channel;
};

}  // namespace

TEST_CASE("an incident is told as it opens, becomes critical, gains a cause and ends") {
  Line line(GENERATE(json, slack, telegram, pagerduty, alertmanager));
  line.options.sends_notices = true;
  Alert alert = failing(1);
  alert.critical = false;
  CHECK(line.step({alert}) == Lines{"opened 1"});
  alert.impact = 500;
  alert.scope += ",hostname=web3";
  CHECK(line.step({alert}).empty());
  alert.critical = true;
  CHECK(line.step({alert}) == Lines{"escalated 1"});
  alert.causes = 1;
  CHECK(line.step({alert}) == Lines{"changed 1"});
  CHECK(line.step({failing(1)}).empty());
  CHECK(line.step({alert}).empty());
  CHECK(line.step({ended(alert)}) == Lines{"ended 1"});
  CHECK(line.step({}).empty());
  CHECK(line.step({}, 1h).empty());
  CHECK(line.channel.outbox.told.empty());
  CHECK(line.counts.sent == 4);
}

TEST_CASE("a slowdown that turns into failures is told again, though it is acknowledged") {
  Line line(slack);
  Alert alert = failing(1);
  alert.kind = "slower";
  CHECK(line.step({alert}) == Lines{"opened 1"});
  alert.acknowledged = true;
  CHECK(line.step({alert}).empty());
  alert.kind = "errors";
  CHECK(line.step({alert}) == Lines{"changed 1"});
  CHECK(line.step({alert}).empty());
  alert.kind = "slower";
  CHECK(line.step({alert}).empty());
}

TEST_CASE("by default a notice is first told when it becomes critical") {
  Line line(slack);
  Alert notice = failing(1);
  notice.critical = false;
  CHECK(line.step({notice}).empty());
  CHECK(line.step({failing(1)}) == Lines{"opened 1"});
}

TEST_CASE("an incident that was over when it was first seen is opened and ended") {
  CHECK(Line(pagerduty).step({ended(failing(1))}) == Lines{"opened 1", "ended 1"});
}

TEST_CASE("reminders come less and less often") {
  Line line(slack);
  line.step({failing(1)});
  std::vector<int> minutes;
  for (int minute = 1; minute <= 72 * 60; ++minute) {
    if (line.step({failing(1)}, 1min) == Lines{"reminder 1"}) minutes.push_back(minute);
  }
  CHECK(minutes == std::vector{15, 75, 315, 1275, 2715, 4155});
}

TEST_CASE("what is acknowledged, recovering or a notice gets no reminder") {
  const auto [flag, value] = GENERATE(table<bool Alert::*, bool>(
      {{&Alert::acknowledged, true}, {&Alert::recovering, true}, {&Alert::critical, false}}));
  Line line(slack);
  line.options.sends_notices = true;
  Alert alert = failing(1);
  alert.*flag = value;
  CHECK(line.step({alert}) == Lines{"opened 1"});
  CHECK(line.step({alert}, 24h).empty());
}

TEST_CASE("reminders do not pile up while the receiver is down") {
  Line line(slack);
  for (int hour = 0; hour < 48; ++hour, line.clock.advance(1h)) line.show({failing(1)});
  CHECK(line.answer() == Lines{"opened 1"});
}

TEST_CASE("a pager follows an acknowledgement and a mute, and a chat hears when the mute is over") {
  const auto [format, on_acknowledge, on_mute, on_unmute] = GENERATE(table<Format, Lines, Lines, Lines>({
      {pagerduty, {"acknowledged 1"}, {"muted 1"}, {"reminder 1", "acknowledged 1"}},
      {alertmanager, {}, {"muted 1"}, {"reminder 1"}},
      {slack, {}, {}, {"reminder 1"}},
  }));
  Line line(format);
  Alert alert = failing(1);
  line.step({alert});
  alert.acknowledged = true;
  CHECK(line.step({alert}) == on_acknowledge);
  alert.muted = true;
  CHECK(line.step({alert}) == on_mute);
  CHECK(line.step({alert}, 24h).empty());
  CHECK(line.answer().empty());
  alert.muted = false;
  CHECK(line.step({alert}) == on_unmute);
}

TEST_CASE("an incident that is muted from its start is never told") {
  Line line(json);
  Alert alert = failing(1);
  alert.muted = true;
  CHECK(line.step({alert}).empty());
  CHECK(line.step({ended(alert)}).empty());
}

TEST_CASE("a burst is one page, which is resolved with the last of its incidents") {
  Line line(pagerduty);
  Alert worst = failing(2);
  worst.impact = 900;
  line.show({failing(1), worst, failing(3)});
  CHECK(line.channel.due(line.clock.now()).at(0).others == 2);
  CHECK(line.step({failing(1), worst, failing(3)}) == Lines{"opened 2"});
  CHECK(line.step({failing(1), ended(worst), ended(failing(3))}).empty());
  CHECK(line.step({ended(failing(1))}) == Lines{"ended 2"});
}

TEST_CASE("a chat gets all that waits in one request, and one request a second") {
  Line line(telegram);
  line.show({failing(1), failing(2)});
  CHECK(line.answer() == Lines{"opened 1", "opened 2"});
  line.show({failing(1), ended(failing(2))});
  CHECK(line.wait() == 1s);
  CHECK(line.answer() == Lines{"ended 2"});
}

TEST_CASE("a merge pages nobody again") {
  const auto [format, on_merge, on_end] = GENERATE(table<Format, Lines, Lines>({
      {pagerduty, {"changed 2"}, {"ended 2"}},
      {json, {"opened 1", "ended 2"}, {"ended 1"}},
  }));
  Line line(format);
  line.step({failing(2)});
  Alert part = ended(failing(2), "merged");
  part.merged_into = "1";
  CHECK(line.step({failing(1), part}) == on_merge);
  CHECK(line.step({ended(failing(1))}) == on_end);
}

TEST_CASE("trouble that is found again after a restart keeps its key") {
  Line line(pagerduty);
  line.step({failing(1)});
  CHECK(line.step({}).empty());
  Alert again = failing(1);
  again.id = "9";
  CHECK(line.step({again}, 5min) == Lines{"changed 1"});
  CHECK(line.step({ended(again)}) == Lines{"ended 1"});
}

TEST_CASE("a crash that brings back an ended incident pages nobody") {
  Line line(pagerduty);
  line.step({failing(1)});
  line.step({ended(failing(1))});
  CHECK(line.step({failing(1)}).empty());
  CHECK(line.step({ended(failing(1))}, 2min).empty());
}

TEST_CASE("an incident whose row has gone is not called resolved, but pinbad's own trouble is") {
  const auto [format, alert, expected] = GENERATE(table<Format, Alert, Lines>({
      {slack, failing(1), {"lost 1"}},
      {pagerduty, failing(1), {}},
      {pagerduty, own_alert("history", "", kStart), {"ended history-1767225600"}},
  }));
  Line line(format);
  line.step({alert});
  line.step({});
  CHECK(line.step({}, Outbox::kGrace - 10s).empty());
  CHECK(line.step({}) == expected);
  CHECK(line.channel.outbox.told.empty());
}

TEST_CASE("a renamed host keeps its old name while an alert is open") {
  Line line(pagerduty);
  line.step({failing(1)});
  line.options.node = "web2";
  line.step({ended(failing(1))});
  CHECK(line.channel.outbox.node == "web1");
  line.step({});
  line.step({}, 1h);
  line.step({failing(2)});
  CHECK(line.channel.outbox.node == "web2");
}

TEST_CASE("a failed request is tried again ever later, and nothing overtakes it") {
  using enum Delivery::Result;
  Line line(json);
  line.show({failing(1)});
  line.show({ended(failing(1))});
  for (const Duration wait : {1s, 2s, 4s, 8s, 16s, 30s, 30s}) {
    CHECK(line.answer(failed) == Lines{"opened 1"});
    CHECK(line.wait() == wait);
  }
  CHECK(line.channel.error() == "an answer");
  CHECK(line.answer() == Lines{"opened 1"});
  CHECK(line.channel.error().empty());

  CHECK(line.answer(failed, 45s) == Lines{"ended 1"});
  CHECK(line.wait() == 45s);
  line.answer(failed, 24h);
  CHECK(line.wait() == 5min);
  CHECK(line.counts.failures == 9);
}

TEST_CASE("a refused message does not hold up the next") {
  Line line(json);
  line.show({failing(1), failing(2)});
  CHECK(line.answer(Delivery::Result::refused) == Lines{"opened 1"});
  CHECK(line.channel.error() == "an answer");
  CHECK(line.answer() == Lines{"opened 2"});
  CHECK(line.counts.dropped == 1);
}

TEST_CASE("past the limit the oldest messages are dropped, and counted") {
  Line line(json);
  for (int id = 1; id <= 251; ++id, line.clock.advance(1h)) line.show({ended(failing(id))});
  CHECK(line.counts.dropped == 2);
  CHECK(line.answer() == Lines{"opened 2"});
}

TEST_CASE("Alertmanager is sent what is open every 30 s") {
  Line line(alertmanager);
  line.step({failing(1), failing(2)});
  CHECK(line.answer() == Lines{"reminder 1", "reminder 2"});
  CHECK(line.step({failing(1), ended(failing(2))}, 0s) == Lines{"ended 2"});
  CHECK(line.wait() == 30s);
  CHECK(line.answer() == Lines{"reminder 1"});
}

}  // namespace pinbad::notify
