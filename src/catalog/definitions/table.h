#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "catalog/tables/provider.h"
#include "pinbad/sql/table.h"

namespace pinbad::catalog {

// How a table was defined, besides its name and what a CREATE TABLE declares.
struct CommentTable {};
struct MaterializedView {
  std::string clauses;  // What follows its name.
};
struct View {
  std::string clauses;
};
using Definition = std::variant<CommentTable, MaterializedView, View>;

// A provider under a name, with the columns that its creator declared. They bind by position: names and types are the
// creator's, a table may stop early, and columns past the provider's are NULL. Immutable.
class Table final : public sql::Table {
 public:
  // If no columns are `declared`, it has the provider's own. `memory` stays charged for as long as it or a renamed copy
  // lives.
  Table(sql::TableInfo declared, Definition definition, ProviderRef provider,
        std::shared_ptr<const MemoryLease> memory);

  [[nodiscard]] const sql::TableInfo& info() const override { return info_; }
  [[nodiscard]] const TableProvider& provider() const { return *provider_; }
  [[nodiscard]] const Definition& definition() const { return definition_; }
  [[nodiscard]] const sql::TableName& first_name() const { return first_name_; }  // Before any RENAME.

  [[nodiscard]] std::shared_ptr<const Table> renamed(const sql::TableName& name) const;

  // A statement that makes this table again, from any database.
  [[nodiscard]] std::string create_statement() const;

  // Says so if a declared column has a well-known name that belongs at another position.
  [[nodiscard]] std::optional<std::string> find_misplaced_column() const;

  // Of the provider's key `index`: the declared column's, if it has one.
  [[nodiscard]] std::string key_name(std::size_t index) const;

  // From rows that have the provider's columns to rows that have the declared ones.
  [[nodiscard]] std::unique_ptr<sql::Rows> as_declared(std::unique_ptr<sql::Rows> rows) const;

 private:
  void bind_columns();

  sql::TableInfo declared_;
  Definition definition_;
  ProviderRef provider_;
  std::shared_ptr<const MemoryLease> memory_;
  sql::TableName first_name_;
  sql::TableInfo info_;
};

}  // namespace pinbad::catalog
