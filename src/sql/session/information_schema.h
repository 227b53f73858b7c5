#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "pinbad/sql/memory_rows.h"

namespace pinbad::sql {

class VisibleTables;

// A table of information_schema, filled anew for each statement that reads it.
class SystemTable final : public Table {
 public:
  using Fill = void (*)(VisibleTables&, MemoryRows&);

  // `columns` are names with spaces between them: text, or an integer after #, or a datetime after @.
  // Without `fill` the table is empty.
  SystemTable(std::string_view name, std::string_view columns, Fill fill);

  [[nodiscard]] const TableInfo& info() const override { return info_; }
  [[nodiscard]] std::unique_ptr<Rows> read(VisibleTables& visible) const;

 private:
  TableInfo info_;
  Fill fill_;
};

[[nodiscard]] const std::vector<std::shared_ptr<const Table>>& system_tables();  // Sorted.

}  // namespace pinbad::sql
