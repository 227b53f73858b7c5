#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "pinbad/sql/session.h"
#include "sql/values/temporal.h"

namespace pinbad::sql {

// A value together with its text.
class OwnedValue {
 public:
  OwnedValue() = default;
  explicit OwnedValue(const Value& value) : value_(value), bytes_(value.has_bytes() ? value.text() : "") {}

  // Valid until this changes or moves.
  [[nodiscard]] Value value() const { return value_.has_bytes() ? value_.with_bytes(bytes_.data()) : value_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_.size(); }

 private:
  Value value_;
  std::string bytes_;
};

// One session's system and user variables, by their lower-case names. Setters throw Error.
class Variables {
 public:
  using Map = std::map<std::string, OwnedValue, std::less<>>;

  // `options` must outlive this.
  explicit Variables(const EngineOptions& options) : options_(&options) {}

  [[nodiscard]] OwnedValue system(std::string_view name, bool global) const;  // Throws Error if it is unknown.
  [[nodiscard]] OwnedValue user(std::string_view name) const;                 // NULL if it is not set.
  [[nodiscard]] Map shown(bool global) const;                                 // As SHOW VARIABLES has them.

  // Takes names that mean nothing here too, since drivers set many. No value stands for DEFAULT.
  void set_system(std::string_view name, std::optional<Value> value);
  void set_user(std::string_view name, const Value& value);
  void set_names(std::string_view character_set, std::string_view collation);

  [[nodiscard]] std::size_t bytes() const;  // Of memory, for those that the session has set.

  // Those that have an effect.
  [[nodiscard]] const temporal::Zone& zone() const { return zone_; }
  [[nodiscard]] bool autocommit() const { return setting("autocommit").integer() != 0; }
  [[nodiscard]] bool shortcuts() const { return setting("sql_shortcuts").integer() != 0; }
  [[nodiscard]] std::uint64_t select_limit() const { return setting("sql_select_limit").unsigned_integer(); }
  [[nodiscard]] bool has_mode(std::string_view mode) const { return setting("sql_mode").text().contains(mode); }
  [[nodiscard]] std::string_view character_set(std::string_view variable) const;  // Empty for NULL.
  [[nodiscard]] Duration time_limit() const;

 private:
  [[nodiscard]] Value setting(std::string_view name) const;  // Requires one of the engine's own.
  [[nodiscard]] Map globals() const;
  [[nodiscard]] std::size_t value_bytes() const;
  void store(Map& map, std::string_view name, OwnedValue value);

  const EngineOptions* options_;
  Map system_;  // Those that the session has set.
  Map user_;
  temporal::Zone zone_;
};

[[nodiscard]] Value value_of(const NamedValue& named);

}  // namespace pinbad::sql
