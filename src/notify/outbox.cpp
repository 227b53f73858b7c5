#include "notify/outbox.h"

#include <algorithm>
#include <utility>

#include "pinbad/incident/incident.h"
#include "pinbad/notify/mute.h"

namespace pinbad::notify {
namespace {

// Whether a destination of this format gets a message for the event. Only pagers can act on an acknowledgement or a
// mute. PagerDuty is not told when pinbad loses an incident's row: its alert must stay open, as the trouble may go on.
bool is_told(Event event, Format format) {
  if (event == Event::acknowledged) return format == Format::pagerduty;
  if (event == Event::muted) return format == Format::pagerduty || format == Format::alertmanager;
  return event != Event::lost || format != Format::pagerduty;
}

bool is_failing(const Alert& alert) { return alert.kind == name_of(incident::Kind::errors); }

Duration wait_for_reminder(std::uint64_t reminders) {
  Duration wait = Outbox::kFirstReminder;
  for (; reminders > 0 && wait < Outbox::kLongestReminder; --reminders) wait *= 4;
  return std::min(wait, Outbox::kLongestReminder);
}

// Does the work of one Outbox::update(): compares the present alerts with what the destination has been told, and
// queues a message for each difference.
class Comparison {
 public:
  Comparison(Outbox& outbox, std::span<const Alert> alerts, Format format, Moment now)
      : outbox_(outbox), alerts_(alerts), format_(format), now_(now) {}

  bool run(bool sends_notices) {
    std::vector<const Alert*> fresh;
    for (const Alert& alert : alerts_) {
      if (find_told(alert.id) != nullptr || alert.muted || !alert.merged_into.empty()) continue;
      if ((alert.critical || sends_notices) && !adopt(alert)) fresh.push_back(&alert);
    }
    // Openings are queued before endings, so that the destination always has an alert open during a merge.
    open(std::move(fresh));
    for (Told& told : outbox_.told) {
      const Alert* alert = find_alert(told.alert.id);
      if (alert != nullptr && !told.alert.ended) {
        told.unmatched_since.reset();
        follow(told, *alert);
      } else if (!told.unmatched_since) {
        told.unmatched_since = now_.instant;
      }
    }
    forget();
    return changed_;
  }

 private:
  [[nodiscard]] const Alert* find_alert(std::string_view id) const {
    const auto found = std::ranges::find(alerts_, id, &Alert::id);
    return found == alerts_.end() ? nullptr : &*found;
  }

  [[nodiscard]] Told* find_told(std::string_view id) const {
    const auto found = std::ranges::find_if(outbox_.told, [&](const Told& told) { return told.alert.id == id; });
    return found == outbox_.told.end() ? nullptr : &*found;
  }

  // Lets a new alert take over the key of an open one, so that nobody is paged twice for one trouble. The old alert was
  // merged into the new one, or had the same kind and scope and has lost its row. Returns whether there was one. A JSON
  // destination tells incidents apart by their ids, so it never shares a key.
  bool adopt(const Alert& alert) {
    const auto forerunner = std::ranges::find_if(outbox_.told, [&](const Told& told) {
      const Alert& old = told.alert;
      if (old.ended) return false;
      const Alert* present = find_alert(old.id);
      return present != nullptr ? present->merged_into == alert.id : old.kind == alert.kind && old.scope == alert.scope;
    });
    if (format_ == Format::json || forerunner == outbox_.told.end()) return false;
    follow(*forerunner, alert);
    return true;
  }

  // Queues the first message of each new alert. PagerDuty pages once for each key, so a burst of alerts shares one key
  // there. For a chat, a burst is summed up later, when its messages are sent.
  void open(std::vector<const Alert*> fresh) {
    std::ranges::stable_sort(fresh, std::greater(), [](const Alert* alert) { return urgency_of(*alert); });
    const bool shares_key = format_ == Format::pagerduty && fresh.size() >= Outbox::kBurst;
    for (const Alert* alert : fresh) {
      Told& told = outbox_.told.emplace_back(Told{*alert, (shares_key ? fresh.front() : alert)->id, now_.wall});
      told.alert.ended.reset();  // An alert that has already ended is opened first; follow() then ends it.
      told.alert.end_reason.clear();
      if (!shares_key || alert == fresh.front()) post(Event::opened, told, shares_key ? fresh.size() - 1 : 0);
    }
  }

  void follow(Told& told, const Alert& present) {
    const Alert was = std::exchange(told.alert, present);
    Alert& alert = told.alert;
    // Severity, acknowledgement and causes only ever rise here. A crash or the finder's second thoughts can lower them
    // in the row, and their return must not send the same message again.
    alert.critical |= was.critical;
    alert.acknowledged |= was.acknowledged;
    alert.causes = std::max(alert.causes, was.causes);
    // A key that is shared stays open while any of its alerts needs it.
    const bool frees_key = std::ranges::none_of(outbox_.told, [&](const Told& other) {
      return other.key == told.key && !other.alert.ended && !other.alert.muted;
    });
    if (alert.ended || alert.muted) {
      if (!alert.ended && was.muted) return;
      changed_ = true;
      if (frees_key) post(alert.ended ? Event::ended : Event::muted, told);
      return;
    }
    if (alert.critical && !was.critical) {
      post(Event::escalated, told);
    } else if (was.muted) {
      post(Event::reminder, told);
    } else if (alert.causes > was.causes || alert.id != was.id || (is_failing(alert) && !is_failing(was))) {
      post(Event::changed, told);
    } else if (needs_reminder(told)) {
      ++told.reminders;
      post(Event::reminder, told);
    }
    if (alert.acknowledged && (!was.acknowledged || was.muted)) post(Event::acknowledged, told);
  }

  // Alertmanager gets no reminders, since it repeats notifications by its own rules.
  [[nodiscard]] bool needs_reminder(const Told& told) const {
    const Alert& alert = told.alert;
    return alert.critical && !alert.acknowledged && !alert.recovering && format_ != Format::alertmanager &&
           std::chrono::abs(now_.wall - told.last_message) >= wait_for_reminder(told.reminders) &&
           std::ranges::count(outbox_.waiting, told.key, &Message::key) == 0;
  }

  void forget() {
    const auto is_past_grace = [&](const Told& told) {
      return told.unmatched_since && now_.instant - *told.unmatched_since >= Outbox::kGrace;
    };
    for (Told& told : outbox_.told) {
      if (!is_past_grace(told) || told.alert.ended) continue;
      Alert& alert = told.alert;
      // pinbad's own trouble from before a restart is over, or this run would have found it again by now.
      if (alert.kind == kOwnKind) {
        alert = own_alert(alert.scope, "pinbad was restarted, and its trouble has not come back.", alert.started,
                          now_.wall);
        post(Event::ended, told);
      } else {
        alert.ended = now_.wall;
        post(Event::lost, told);
      }
    }
    if (std::erase_if(outbox_.told, is_past_grace) > 0) changed_ = true;
  }

  void post(Event event, Told& told, std::size_t others = 0) {
    changed_ = true;
    if (!is_told(event, format_)) return;
    told.last_message = now_.wall;
    outbox_.waiting.push_back({event, told.alert, told.key, now_.wall, outbox_.next_serial++, others});
  }

  Outbox& outbox_;
  const std::span<const Alert> alerts_;
  const Format format_;
  const Moment now_;
  bool changed_ = false;
};

}  // namespace

bool Outbox::update(std::span<const Alert> alerts, Format format, bool sends_notices, Moment now) {
  return Comparison(*this, alerts, format, now).run(sends_notices);
}

bool Outbox::awaits_end_of(std::string_view id) const {
  return std::ranges::any_of(told, [&](const Told& each) { return each.alert.id == id && !each.alert.ended; });
}

}  // namespace pinbad::notify
