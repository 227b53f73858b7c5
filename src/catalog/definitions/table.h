#pragma once

#include <memory>
#include <optional>
#include <string>

#include "catalog/tables/content.h"
#include "pinbad/sql/table.h"

namespace pinbad::catalog {

// A content under a name, with the columns that its creator declared. They bind by position: names and types are the
// creator's, a table may stop early, and columns past the content's are NULL. Immutable.
class Table final : public sql::Table {
 public:
  // A `definition` without columns gets the content's own. `view_clauses` is empty unless it is a materialized view.
  Table(sql::TableInfo definition, Content content, std::string view_clauses = {});

  [[nodiscard]] const sql::TableInfo& info() const override { return info_; }
  [[nodiscard]] const Content& content() const { return content_; }
  [[nodiscard]] const sql::TableName& first_name() const { return first_name_; }  // Before any RENAME.

  [[nodiscard]] std::shared_ptr<const Table> renamed(const sql::TableName& name) const;

  // A statement that makes this table again, from any database.
  [[nodiscard]] std::string create_statement() const;

  // Says so if a declared column has a well-known name that belongs at another position.
  [[nodiscard]] std::optional<std::string> find_misplaced_column() const;

  // Of the content's key `index`: the declared column's, if it has one.
  [[nodiscard]] std::string key_name(std::size_t index) const;

  // From rows that have the content's columns to rows that have the declared ones.
  [[nodiscard]] std::unique_ptr<sql::Rows> as_declared(std::unique_ptr<sql::Rows> rows) const;

 private:
  void bind_columns();

  sql::TableInfo definition_;  // As declared.
  Content content_;
  std::string view_clauses_;
  sql::TableName first_name_;
  sql::TableInfo info_;
};

}  // namespace pinbad::catalog
