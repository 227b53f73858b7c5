#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/sql/value.h"

namespace pinbad::sql {

struct TableName {
  std::string database;
  std::string table;

  friend auto operator<=>(const TableName&, const TableName&) = default;
};

struct Column {
  std::string name;
  Type type = Type::null;    // integer, real, text, datetime or histogram.
  std::uint32_t length = 0;  // Of text, in characters: varchar(length), or `text` if 0. Never cuts a value.
  bool nullable = true;
  std::optional<std::string> default_value;
  std::string comment;
  bool seekable = false;      // A scan that tests this column for equality costs only the rows that it returns.
  std::uint8_t decimals = 0;  // Of a datetime: the digits after the seconds that SQL sees, up to 6.
  bool invisible = false;     // As in MySQL: `*` leaves it out, and it is read by name.

  friend bool operator==(const Column&, const Column&) = default;
};

// A KEY clause. It is shown back to clients, and never changes an answer.
struct Key {
  std::string name;  // "PRIMARY" for the primary key.
  bool unique = false;
  std::vector<std::string> columns;

  friend bool operator==(const Key&, const Key&) = default;
};

struct TableInfo {
  TableName name;
  std::vector<Column> columns;
  std::vector<Key> keys;
  std::string engine;
  std::string comment;
  bool has_tags = false;  // TAG('name') may be asked of its rows.
  // If not empty, this is a view: the engine runs this SELECT in its place, and Catalog::read() never sees it.
  // Its `columns` then give only names, in place of the SELECT's, and may be empty.
  std::string view_select;
  // If not empty, the statement that SHOW CREATE shows in place of a CREATE TABLE.
  std::string create_statement;

  friend bool operator==(const TableInfo&, const TableInfo&) = default;
};

// A table's definition. Immutable, so a statement that holds one outlives a DROP.
class Table {
 public:
  virtual ~Table() = default;
  [[nodiscard]] virtual const TableInfo& info() const = 0;
};

enum class Comparison : std::uint8_t { equal, less, less_or_equal, greater, greater_or_equal };

// A test that every wanted row passes. It is a hint: a cursor may return other rows too, since the engine tests each
// row itself. `value` is not NULL, and has the type that the column's cells have. Text compares as in SQL, ignoring
// case, accents and trailing spaces. A datetime is tested by ranges only.
struct Constraint {
  std::size_t column;
  Comparison comparison;
  Value value;
};

// Negative, zero or positive, as a Constraint compares texts.
[[nodiscard]] int compare_texts(std::string_view a, std::string_view b);
// A hash that is the same for all texts that compare_texts() finds equal.
[[nodiscard]] std::uint64_t hash_text(std::string_view text);

// A bit for each of a table's first 63 columns. The last bit stands for all the others, and for tags.
using ColumnSet = std::uint64_t;
inline constexpr std::size_t kOtherColumns = 63;

// Walks rows. Cells are computed when asked for, and stay valid until the cursor moves.
class Cursor {
 public:
  virtual ~Cursor() = default;

  // Goes to before the first row. Called before the first next(), and again for each outer row of a join.
  // The constraints are valid during the call only.
  virtual void start(std::span<const Constraint> constraints) = 0;
  [[nodiscard]] virtual bool next() = 0;

  // A hint in the midst of a scan: until the next call or start(), rows that fail this are not wanted. It asks for at
  // least, or at most, a number of the column's type.
  virtual void narrow(const Constraint& /*constraint*/) {}

  // A hint, before the first start(), that the statement only adds rows up. Rows that agree in the `distinct` columns,
  // and that pass its constraints on time, may come as one of them, which has the sums of all in the `summed` columns.
  virtual void allow_sums(ColumnSet /*distinct*/, ColumnSet /*summed*/) {}

  // NULL or of the column's type, except that a datetime column gives an integer: microseconds of Unix time, which
  // the engine moves into the session's zone. Requires a column that the TableRead named.
  [[nodiscard]] virtual Value get(std::size_t column) = 0;

  // Text or NULL. Requires TableInfo::has_tags.
  [[nodiscard]] virtual Value tag(std::string_view /*name*/) { return {}; }

  // A cursor may also move by runs of rows, which spares a call for each cell. After start(), one way or the other.
  [[nodiscard]] virtual bool gives_runs(std::size_t /*column*/) const { return false; }
  // Returns how many rows the run has: at most `rows_max`, and 0 at the end.
  [[nodiscard]] virtual std::size_t next_run(std::size_t /*rows_max*/) { return 0; }
  // Writes what get() would give for each of them, `stride` values apart. Requires gives_runs(column).
  virtual void get_run(std::size_t /*column*/, Value* /*first*/, std::size_t /*stride*/) {}
};

// A table's rows at one moment.
class Rows {
 public:
  virtual ~Rows() = default;
  [[nodiscard]] virtual std::uint64_t estimated_count() const = 0;

  // Whether the column gives histograms that stay valid for as long as this object does.
  [[nodiscard]] virtual bool has_lasting_histograms(std::size_t /*column*/) const { return false; }

  // What each cursor may come to hold, if that is more than a few KiB.
  [[nodiscard]] virtual std::size_t cursor_bytes() const { return 0; }

  // The cursor must not outlive this object.
  [[nodiscard]] virtual std::unique_ptr<Cursor> cursor() const = 0;
};

}  // namespace pinbad::sql
