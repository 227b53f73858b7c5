#pragma once

#include <string_view>
#include <vector>

#include "catalog/compile/view.h"
#include "catalog/definitions/schema.h"
#include "pinbad/sql/ast.h"

namespace pinbad::catalog {

// Compiles definitions to tables. Failures are thrown as sql::Error, but a stored definition that no longer compiles
// becomes a broken table: it says why when it is read, can be dropped, and stops nothing. Thread-safe.
class TableFactory {
 public:
  // Both must outlive it.
  TableFactory(const Options& options, const Sources& sources) : options_(options), sources_(sources) {}

  [[nodiscard]] TableRef table(const sql::TableInfo& declared, Origin origin) const;
  [[nodiscard]] TableRef view(const sql::TableName& name, const sql::ast::CreateMaterializedView& statement,
                              Origin origin) const;
  // Its SELECT is bound when it is read, so it may name tables that are made later.
  [[nodiscard]] TableRef view(const sql::TableName& name, const sql::ast::CreateView& statement, Origin origin) const;

  // Those of conf/default_tables.sql.
  [[nodiscard]] std::vector<TableRef> default_tables() const;

  // Runs what Schema::statements() gave. The error names the line.
  void replay(std::string_view statements, Schema& schema) const;

 private:
  template <typename Compile>
  [[nodiscard]] TableRef make(const sql::TableInfo& declared, const Definition& definition, Origin origin,
                              std::vector<sql::Column> columns_if_broken, Compile compile) const;
  void replay(const sql::ast::Statement& statement, Schema& schema) const;

  const Options& options_;
  const Sources& sources_;
};

}  // namespace pinbad::catalog
