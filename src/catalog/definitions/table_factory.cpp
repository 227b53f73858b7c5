#include "catalog/definitions/table_factory.h"

#include <fmt/core.h>

#include "catalog/compile/comment.h"
#include "catalog/compile/view.h"
#include "pinbad/base/text.h"
#include "pinbad/sql/parser.h"

namespace pinbad::catalog {
namespace {

constexpr std::string_view kDefaultTables =
#include "default_tables.inc"
    ;

// With the limit on tables, this bounds the memory of definitions and the size of their file.
constexpr std::size_t kDefinitionBytesMax = 16 * 1024;

sql::Error refusal(const sql::TableName& name, std::string_view reason) {
  return {sql::ErrorCode::cannot_create_table, fmt::format("Can't create table '{}': {}", name.table, reason)};
}

// Refuses a definition that could not be stored and read back.
TableRef checked(TableRef table) {
  const std::string stored = table->create_statement() + ";";
  if (stored.size() > kDefinitionBytesMax) {
    throw refusal(table->info().name, fmt::format("its definition is longer than {} bytes", kDefinitionBytesMax));
  }
  try {
    std::ignore = sql::parse_script(stored);
  } catch (const sql::Error& error) {
    // A view's SELECT is kept as written, and may begin or end inside a /*! ... */ comment.
    throw refusal(table->info().name, fmt::format("its definition does not stand on its own: {}", error.what()));
  }
  return table;
}

}  // namespace

TableRef TableFactory::table(const sql::TableInfo& definition) const {
  if (!definition.engine.empty() && !equals_ignoring_case(definition.engine, "PINBA")) {
    throw refusal(definition.name,
                  fmt::format("pinbad stores no rows, so it has ENGINE=PINBA only, and not {}", definition.engine));
  }
  try {
    return checked(std::make_shared<const Table>(definition, compile_comment(definition.comment, options_, builder_)));
  } catch (const BadComment& error) {
    throw refusal(definition.name,
                  fmt::format("bad COMMENT '{}': {}", cut_utf8(definition.comment, 200), error.what()));
  }
}

TableRef TableFactory::view(const sql::TableName& name, const sql::ast::CreateMaterializedView& statement) const {
  Content content = report_content(compile_view(statement, options_), builder_);
  std::set<std::string> names;
  for (const sql::Column& column : content.columns) {
    if (names.insert(to_lower(column.name)).second) continue;
    throw sql::Error(sql::ErrorCode::duplicate_column, fmt::format("Duplicate column name '{}'", column.name));
  }
  return checked(std::make_shared<const Table>(sql::TableInfo{.name = name, .comment = "materialized view"},
                                               std::move(content), view_clauses(statement)));
}

std::vector<TableRef> TableFactory::default_tables() const {
  std::vector<TableRef> tables;
  for (sql::ast::Statement& statement : sql::parse_script(kDefaultTables)) {
    sql::TableInfo& definition = std::get<sql::ast::CreateTable>(statement.body).definition;
    definition.name.database = kDefaultDatabase;
    tables.push_back(table(definition));
  }
  return tables;
}

void TableFactory::replay(std::string_view statements, Schema& schema) const {
  for (const sql::ast::Statement& statement : sql::parse_script(statements)) {
    try {
      replay(statement, schema);
    } catch (const sql::Error& error) {
      throw sql::Error(error.code(), fmt::format("line {}: {}", statement.line, error.what()));
    }
  }
}

void TableFactory::replay(const sql::ast::Statement& statement, Schema& schema) const {
  namespace ast = sql::ast;
  if (const auto* create = std::get_if<ast::CreateTable>(&statement.body)) {
    schema.add(table(create->definition), create->if_not_exists);
  } else if (const auto* create_view = std::get_if<ast::CreateMaterializedView>(&statement.body)) {
    schema.add(view(create_view->name, *create_view), create_view->if_not_exists);
  } else if (const auto* drop = std::get_if<ast::DropTable>(&statement.body)) {
    for (const sql::TableName& name : drop->names) schema.drop(name, drop->if_exists);
  } else if (const auto* create_database = std::get_if<ast::CreateDatabase>(&statement.body)) {
    schema.create_database(create_database->name, create_database->if_not_exists);
  } else if (const auto* drop_database = std::get_if<ast::DropDatabase>(&statement.body)) {
    schema.drop_database(drop_database->name, drop_database->if_exists);
  } else {
    throw sql::Error(sql::ErrorCode::syntax, "this statement is not a definition");
  }
}

}  // namespace pinbad::catalog
