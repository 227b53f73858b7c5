#include <cmath>

#include "catalog/tables/listing.h"
#include "pinbad/incident/monitor.h"

namespace pinbad::catalog {
namespace {

using incident::Incident;

std::optional<std::string> null_if_empty(std::string text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

std::optional<std::string_view> timer_change(const Incident& row) {
  return row.cause.timer.empty() ? std::nullopt : std::optional(name_of(row.cause.timer_change));
}

std::optional<std::string> coincides_with(const Incident& row) {
  const std::optional<incident::Key>& tag = row.cause.coincides_with;
  return tag ? std::optional(incident::tags_text({&*tag, 1})) : std::nullopt;
}

}  // namespace

ProviderRef incidents_provider() {
  const auto table =
      Listing<Incident>([](const StatementRead& read) { return read.incidents.state()->incidents; })
          .add("id", &Incident::id)
          .add("started", &Incident::started)
          .add("ended", &Incident::ended)
          .add("kind", [](const Incident& row) { return name_of(row.kind); })
          .add("scope", [](const Incident& row) { return incident::scope_text(row.cause.scope); })
          .add("timer", [](const Incident& row) { return null_if_empty(incident::tags_text(row.cause.timer)); })
          .add("timer_change", timer_change)
          .add("coincides_with", coincides_with)
          .add("value_before", [](const Incident& row) { return row.levels.before; })
          .add("value_during", [](const Incident& row) { return row.levels.during; })
          .add("impact", [](const Incident& row) { return std::llround(row.impact); })
          .add("summary", incident::summary)
          .add("example_before", [](const Incident& row) { return null_if_empty(row.example_before); })
          .add("example_during", [](const Incident& row) { return null_if_empty(row.example_during); })
          .finish();
  for (sql::Column& column : table->columns) column.length = 0;  // Its texts are made of several names.
  return table;
}

}  // namespace pinbad::catalog
