#pragma once

#include <string_view>
#include <vector>

#include "catalog/definitions/schema.h"
#include "pinbad/sql/ast.h"

namespace pinbad::catalog {

// Compiles definitions to tables. Failures are thrown as sql::Error. Thread-safe.
class TableFactory {
 public:
  // Both must outlive it.
  TableFactory(const Options& options, report::Builder& builder) : options_(options), builder_(builder) {}

  [[nodiscard]] TableRef table(const sql::TableInfo& definition) const;
  [[nodiscard]] TableRef view(const sql::TableName& name, const sql::ast::CreateMaterializedView& statement) const;

  // Those of conf/default_tables.sql.
  [[nodiscard]] std::vector<TableRef> default_tables() const;

  // Runs what Schema::statements() gave. The error names the line.
  void replay(std::string_view statements, Schema& schema) const;

 private:
  void replay(const sql::ast::Statement& statement, Schema& schema) const;

  const Options& options_;
  report::Builder& builder_;
};

}  // namespace pinbad::catalog
