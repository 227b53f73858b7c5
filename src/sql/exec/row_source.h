#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pinbad/sql/catalog.h"
#include "sql/exec/query.h"

namespace pinbad::sql {

// `ref` compared with a value that is known before the ref's table is read.
struct ColumnBound {
  ColumnRef* ref;
  Comparison comparison;
  Expr* value;
};

// One table of a FROM clause, and its current row.
class RowSource final : public Node {
 public:
  RowSource(Context& context, std::string name, std::size_t position, bool is_outer)
      : alias(std::move(name)), bit(TableSet{1} << position), outer(is_outer), context_(context) {}

  [[nodiscard]] std::size_t column_count() const;
  [[nodiscard]] const std::string& column_name(std::size_t column) const;
  [[nodiscard]] double estimated_rows() const;

  [[nodiscard]] std::string_view database() const { return table ? std::string_view(table->info().name.database) : ""; }

  // All mentions of a column or tag share one ref.
  [[nodiscard]] ColumnRef* column(std::size_t index);
  [[nodiscard]] ColumnRef* tag(std::string_view name);

  // See Query::narrow().
  void narrow(const ColumnBound& bound);

  // Calls `proceed` with each row of its query as the current one.
  void run_query(const Proceed& proceed);

  std::string alias;
  TableSet bit;
  bool outer;  // It gives a row of NULLs where nothing matches.

  // It is a table or a query. A view has both, and its table only names it.
  std::shared_ptr<const Table> table;
  Query* query = nullptr;
  bool correlated = false;  // The query's rows differ from one run to the next.

  std::vector<ColumnRef*> refs;  // Those in use.
  std::optional<TopRows> top;
  std::vector<ColumnBound> outside_bounds;  // From the queries that read this one.
  std::shared_ptr<const Rows> rows;
  std::unique_ptr<Cursor> cursor;
  const Value* stored = nullptr;  // If not null, the current row, by ColumnRef::slot, in place of the cursor's.
  std::uint64_t rows_walked = 0;  // Of its query. So it tells the current row from all earlier ones.

 private:
  Context& context_;
};

// A column or tag of a source's current row.
class ColumnRef final : public Expr {
 public:
  static constexpr std::size_t kTag = SIZE_MAX;

  ColumnRef(RowSource& owner, std::size_t index, const temporal::Zone& zone)
      : source(owner), column(index), slot(owner.query != nullptr ? index : owner.refs.size()), zone_(zone) {
    inputs.tables = owner.bit;
    inputs.columns = ColumnSet{1} << std::min(index, kOtherColumns);
  }

  Value eval() override {
    if (source.stored != nullptr) return source.stored[slot];
    if (cell != nullptr) return walked();
    if (column == kTag) return source.cursor->tag(tag);
    return domain.type == Type::datetime ? civil(source.cursor->get(column)) : source.cursor->get(column);
  }
  void read_run(Value* first, std::size_t stride, std::size_t rows);  // As Cursor::get_run().

  // Null for a tag, or a column of a query.
  [[nodiscard]] const Column* definition() const {
    return source.query != nullptr || column == kTag ? nullptr : &source.table->info().columns[column];
  }
  [[nodiscard]] bool seekable() const { return definition() != nullptr && definition()->seekable; }

  RowSource& source;
  const std::size_t column;
  const std::size_t slot;
  std::string tag;       // Its name, if `column` is kTag.
  Expr* cell = nullptr;  // Of a query that has Query::cells().

 private:
  // Computed once for each row, since it may be costly or random.
  [[nodiscard]] Value walked() {
    if (std::exchange(last_row_, source.rows_walked) != source.rows_walked) last_value_ = cell->eval();
    return last_value_;
  }

  // A table's Unix time, on the session's calendar. Many rows in turn have the same.
  [[nodiscard]] Value civil(Value cell) {
    if (cell.is_null()) return cell;
    if (cell.integer() != last_time_) convert(cell.integer());
    return last_value_;
  }
  void convert(std::int64_t time);

  const temporal::Zone& zone_;
  std::optional<std::int64_t> last_time_;
  std::uint64_t last_row_ = 0;
  Value last_value_;  // Of that time, or of that row of a query.
};

// `expr`, if it is just a column of a table: no tag, and no column of a query.
[[nodiscard]] inline const ColumnRef* as_table_column(const Expr* expr) {
  const auto* ref = dynamic_cast<const ColumnRef*>(expr);
  return ref != nullptr && ref->definition() != nullptr ? ref : nullptr;
}

// Up to TextNumbers::kRunMax rows of a source, each laid out as RowSource::stored wants it.
struct RowRun {
  RowSource& source;
  std::span<const Value* const> rows;

  // Where each row has `expr`, if that is just one of the source's refs.
  [[nodiscard]] std::optional<std::size_t> slot_of(const Expr* expr) const;

  // The number of each row's `expr`, if that is one of the source's refs, and a text. Otherwise they are all kNoId.
  [[nodiscard]] TextNumbers::Run numbers_of(Context& context, const Expr* expr) const;
};

using RunConsumer = std::function<void(const RowRun&)>;

}  // namespace pinbad::sql
