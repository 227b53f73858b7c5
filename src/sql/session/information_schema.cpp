
#include <algorithm>
#include <array>

#include "pinbad/base/text.h"
#include "pinbad/base/version.h"
#include "pinbad/sql/parser.h"
#include "sql/context/session_state.h"
#include "sql/session/visible_tables.h"
#include "sql/values/decimal.h"

namespace pinbad::sql {
namespace {

constexpr const char* kCharacterSet = "utf8mb4";
constexpr const char* kCollation = "utf8mb4_general_ci";
constexpr const char* kEngineComment = "Live statistics, held in memory";
constexpr std::nullopt_t kNull = std::nullopt;

Value cell(std::nullopt_t /*null*/) { return {}; }
Value cell(std::string_view text) { return Value::of_text(text); }
Value cell(const Value& value) { return value; }
Value cell(std::integral auto number) { return Value::of_integer(static_cast<std::int64_t>(number)); }

template <typename T>
Value cell_if(bool present, const T& value) {
  return present ? cell(value) : Value();
}

void add(MemoryRows& rows, const auto&... cells) { rows.add({cell(cells)...}); }

void fill_schemata(VisibleTables& visible, MemoryRows& rows) {
  for (const std::string& name : visible.databases()) add(rows, "def", name, kCharacterSet, kCollation, kNull, "NO");
}

void fill_tables(VisibleTables& visible, MemoryRows& rows) {
  for (const auto& table : visible.described()) {
    const TableInfo& info = table->info();
    const bool stored = !shown_as_view(info);
    const char* type = info.name.database == kInformationSchema ? "SYSTEM VIEW" : stored ? "BASE TABLE" : "VIEW";
    // The size is not known without starting the table's report. FEDERATED takes fewer than two rows for a constant.
    constexpr int kRowsGuess = 1000;
    const Value zero = cell_if(stored, 0);
    add(rows, "def", info.name.database, info.name.table, type, cell_if(stored && !info.engine.empty(), info.engine),
        cell_if(stored, 10), cell_if(stored, "Dynamic"), cell_if(stored, kRowsGuess), zero, zero, zero, zero, zero,
        kNull, kNull, kNull, kNull, cell_if(stored, kCollation), kNull, cell_if(stored, ""),
        stored ? std::string_view(info.comment) : "VIEW");
  }
}

void fill_views(VisibleTables& visible, MemoryRows& rows) {
  for (const auto& table : visible.described()) {
    const TableInfo& info = table->info();
    if (!shown_as_view(info)) continue;
    add(rows, "def", info.name.database, info.name.table, info.view_select, "NONE", "NO", "root@localhost", "INVOKER",
        kCharacterSet, kCollation);
  }
}

std::string_view key_kind(const TableInfo& table, const Column& column) {
  std::string_view kind = "";
  for (const Key& key : table.keys) {
    if (key.name == "PRIMARY" && std::ranges::count(key.columns, column.name) > 0) return "PRI";
    if (key.columns[0] == column.name && kind != "UNI") kind = key.unique && key.columns.size() == 1 ? "UNI" : "MUL";
  }
  return kind;
}

void add_column(MemoryRows& rows, const TableInfo& table, const Column& column, std::size_t position) {
  constexpr std::uint64_t kTextLength = 65535;
  const std::string type = declared_type(column);
  const std::string bare_type = type.substr(0, type.find_first_of("( "));
  const bool is_text = bare_type == "varchar" || bare_type == "text";
  const bool is_exact = bare_type == "bigint" || bare_type == "decimal";
  const std::uint64_t length = column.length;
  add(rows, "def", table.name.database, table.name.table, column.name, position,
      column.default_value ? cell(*column.default_value) : Value(), column.nullable ? "YES" : "NO", bare_type,
      cell_if(is_text, length > 0 ? length : kTextLength), cell_if(is_text, length > 0 ? 4 * length : kTextLength),
      cell_if(is_exact || bare_type == "double", bare_type == "bigint" ? 19
                                                 : is_exact            ? decimal::kDigits
                                                                       : 22),
      cell_if(is_exact, column.decimals), cell_if(bare_type.ends_with("time"), column.decimals),
      cell_if(is_text, kCharacterSet), cell_if(is_text, kCollation), type, key_kind(table, column),
      column.invisible ? "INVISIBLE" : "", "select", column.comment, "", kNull);
}

void fill_columns(VisibleTables& visible, MemoryRows& rows) {
  for (const auto& table : visible.described()) {
    std::size_t position = 0;
    for (const Column& column : visible.columns_of(table->info())) add_column(rows, table->info(), column, ++position);
  }
}

// Calls `visit` with each table and key.
void for_each_key(VisibleTables& visible, const auto& visit) {
  for (const auto& table : visible.described()) {
    for (const Key& key : table->info().keys) visit(table->info(), key);
  }
}

void fill_statistics(VisibleTables& visible, MemoryRows& rows) {
  for_each_key(visible, [&](const TableInfo& table, const Key& key) {
    for (std::size_t i = 0; i < key.columns.size(); ++i) {
      const auto column = std::ranges::find(table.columns, key.columns[i], &Column::name);
      add(rows, "def", table.name.database, table.name.table, key.unique ? 0 : 1, table.name.database, key.name, i + 1,
          key.columns[i], "A", kNull, kNull, kNull, column != table.columns.end() && column->nullable ? "YES" : "",
          "BTREE", "", "", "YES", kNull);
    }
  });
}

void fill_constraints(VisibleTables& visible, MemoryRows& rows) {
  for_each_key(visible, [&](const TableInfo& table, const Key& key) {
    const auto& [database, name] = table.name;
    if (key.unique)
      add(rows, "def", database, key.name, database, name, key.name == "PRIMARY" ? "PRIMARY KEY" : "UNIQUE", "YES");
  });
}

void fill_key_columns(VisibleTables& visible, MemoryRows& rows) {
  for_each_key(visible, [&](const TableInfo& table, const Key& key) {
    const auto& [database, name] = table.name;
    for (std::size_t i = 0; key.unique && i < key.columns.size(); ++i)
      add(rows, "def", database, key.name, "def", database, name, key.columns[i], i + 1, kNull, kNull, kNull, kNull);
  });
}

void fill_processes(VisibleTables& visible, MemoryRows& rows) {
  for (const auto& [identity, database, statement, since] :
       visible.engine.processes.visible_to(visible.context.session().identity)) {
    const bool busy = !statement.empty();
    add(rows, identity.connection_id, as_utf8(identity.user), identity.host, cell_if(!database.empty(), database),
        busy ? "Query" : "Sleep", (visible.engine.clock.now() - since) / std::chrono::seconds(1),
        busy ? "executing" : "", cell_if(busy, as_utf8(statement)));
  }
}

void add_variable(MemoryRows& rows, std::string_view name, const Value& value) {
  std::string storage;
  add(rows, name, value.is_null() ? "" : as_utf8(convert(value, Type::text, storage).text()));
}

template <bool kGlobal>
void fill_variables(VisibleTables& visible, MemoryRows& rows) {
  for (const auto& [name, value] : visible.context.session().variables.shown(kGlobal))
    add_variable(rows, name, value.value());
}

void fill_status(VisibleTables& visible, MemoryRows& rows) {
  for (const NamedValue& row : visible.engine.status()) add_variable(rows, row.name, value_of(row));
}

void fill_privileges(VisibleTables& visible, MemoryRows& rows) {
  const Identity& identity = visible.context.session().identity;
  for (const std::string_view privilege :
       split(identity.admin ? "SELECT DELETE CREATE DROP ALTER PROCESS" : "SELECT", ' '))
    add(rows, quote_string(identity.user) + "@'%'", "def", privilege, "NO");
}

void fill_engines(VisibleTables& /*visible*/, MemoryRows& rows) {
  add(rows, "PINBA", "DEFAULT", kEngineComment, "NO", "NO", "NO");
}

void fill_plugins(VisibleTables& /*visible*/, MemoryRows& rows) {
  add(rows, "PINBA", version(), "ACTIVE", "STORAGE ENGINE", kNull, "MIT", kNull, kNull, kNull, kEngineComment, "FORCE");
}

void fill_collations(VisibleTables& /*visible*/, MemoryRows& rows) {
  for (const CollationInfo& c : kCollations) {
    add(rows, c.name, c.character_set(), c.id, c.bytes_max > 0 ? "Yes" : "", "Yes", 1,
        c.name == "binary" ? "NO PAD" : "PAD SPACE");
  }
}

void fill_applicability(VisibleTables& /*visible*/, MemoryRows& rows) {
  for (const CollationInfo& c : kCollations) add(rows, c.name, c.character_set());
}

void fill_character_sets(VisibleTables& /*visible*/, MemoryRows& rows) {
  for (const CollationInfo& c : kCollations) {
    if (c.bytes_max > 0) add(rows, c.character_set(), c.name, c.description, c.bytes_max);
  }
}

struct SystemTableDefinition {
  std::string_view name;
  std::string_view columns;  // Names with spaces between them: text, or an integer after #, or a datetime after @.
  decltype(SystemTable::fill) fill = nullptr;
};

constexpr std::string_view kNameAndValue = "VARIABLE_NAME VARIABLE_VALUE";

constexpr auto kSystemTables = std::to_array<SystemTableDefinition>({
    {"CHARACTER_SETS", "CHARACTER_SET_NAME DEFAULT_COLLATE_NAME DESCRIPTION #MAXLEN", fill_character_sets},
    {"CHECK_CONSTRAINTS", "CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME CHECK_CLAUSE"},
    {"COLLATIONS", "COLLATION_NAME CHARACTER_SET_NAME #ID IS_DEFAULT IS_COMPILED #SORTLEN PAD_ATTRIBUTE",
     fill_collations},
    {"COLLATION_CHARACTER_SET_APPLICABILITY", "COLLATION_NAME CHARACTER_SET_NAME", fill_applicability},
    {"COLUMNS",
     "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME #ORDINAL_POSITION COLUMN_DEFAULT IS_NULLABLE DATA_TYPE "
     "#CHARACTER_MAXIMUM_LENGTH #CHARACTER_OCTET_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE #DATETIME_PRECISION "
     "CHARACTER_SET_NAME COLLATION_NAME COLUMN_TYPE COLUMN_KEY EXTRA PRIVILEGES COLUMN_COMMENT GENERATION_EXPRESSION "
     "#SRS_ID",
     fill_columns},
    {"COLUMN_PRIVILEGES", "GRANTEE TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME PRIVILEGE_TYPE IS_GRANTABLE"},
    {"COLUMN_STATISTICS", "SCHEMA_NAME TABLE_NAME COLUMN_NAME HISTOGRAM"},
    {"ENGINES", "ENGINE SUPPORT COMMENT TRANSACTIONS XA SAVEPOINTS", fill_engines},
    {"EVENTS",
     "EVENT_CATALOG EVENT_SCHEMA EVENT_NAME DEFINER TIME_ZONE EVENT_BODY EVENT_DEFINITION EVENT_TYPE @EXECUTE_AT "
     "INTERVAL_VALUE INTERVAL_FIELD SQL_MODE @STARTS @ENDS STATUS ON_COMPLETION @CREATED @LAST_ALTERED "
     "@LAST_EXECUTED EVENT_COMMENT #ORIGINATOR CHARACTER_SET_CLIENT COLLATION_CONNECTION DATABASE_COLLATION"},
    {"FILES",
     "#FILE_ID FILE_NAME FILE_TYPE TABLESPACE_NAME TABLE_CATALOG TABLE_SCHEMA TABLE_NAME LOGFILE_GROUP_NAME "
     "#LOGFILE_GROUP_NUMBER ENGINE FULLTEXT_KEYS #DELETED_ROWS #UPDATE_COUNT #FREE_EXTENTS #TOTAL_EXTENTS "
     "#EXTENT_SIZE #INITIAL_SIZE #MAXIMUM_SIZE #AUTOEXTEND_SIZE @CREATION_TIME @LAST_UPDATE_TIME @LAST_ACCESS_TIME "
     "#RECOVER_TIME #TRANSACTION_COUNTER #VERSION ROW_FORMAT #TABLE_ROWS #AVG_ROW_LENGTH #DATA_LENGTH "
     "#MAX_DATA_LENGTH #INDEX_LENGTH #DATA_FREE @CREATE_TIME @UPDATE_TIME @CHECK_TIME #CHECKSUM STATUS EXTRA"},
    {"GLOBAL_STATUS", kNameAndValue, fill_status},
    {"GLOBAL_VARIABLES", kNameAndValue, fill_variables<true>},
    {"KEYWORDS", "WORD #RESERVED"},
    {"KEY_COLUMN_USAGE",
     "CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME "
     "#ORDINAL_POSITION #POSITION_IN_UNIQUE_CONSTRAINT REFERENCED_TABLE_SCHEMA REFERENCED_TABLE_NAME "
     "REFERENCED_COLUMN_NAME",
     fill_key_columns},
    {"PARAMETERS",
     "SPECIFIC_CATALOG SPECIFIC_SCHEMA SPECIFIC_NAME #ORDINAL_POSITION PARAMETER_MODE PARAMETER_NAME DATA_TYPE "
     "#CHARACTER_MAXIMUM_LENGTH #CHARACTER_OCTET_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE #DATETIME_PRECISION "
     "CHARACTER_SET_NAME COLLATION_NAME DTD_IDENTIFIER ROUTINE_TYPE"},
    {"PARTITIONS",
     "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME PARTITION_NAME SUBPARTITION_NAME #PARTITION_ORDINAL_POSITION "
     "#SUBPARTITION_ORDINAL_POSITION PARTITION_METHOD SUBPARTITION_METHOD PARTITION_EXPRESSION "
     "SUBPARTITION_EXPRESSION PARTITION_DESCRIPTION #TABLE_ROWS #AVG_ROW_LENGTH #DATA_LENGTH #MAX_DATA_LENGTH "
     "#INDEX_LENGTH #DATA_FREE @CREATE_TIME @UPDATE_TIME @CHECK_TIME #CHECKSUM PARTITION_COMMENT NODEGROUP "
     "TABLESPACE_NAME"},
    {"PLUGINS",
     "PLUGIN_NAME PLUGIN_VERSION PLUGIN_STATUS PLUGIN_TYPE PLUGIN_LIBRARY PLUGIN_LICENSE PLUGIN_TYPE_VERSION "
     "PLUGIN_LIBRARY_VERSION PLUGIN_AUTHOR PLUGIN_DESCRIPTION LOAD_OPTION",
     fill_plugins},
    {"PROCESSLIST", "#ID USER HOST DB COMMAND #TIME STATE INFO", fill_processes},
    {"REFERENTIAL_CONSTRAINTS",
     "CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME UNIQUE_CONSTRAINT_CATALOG UNIQUE_CONSTRAINT_SCHEMA "
     "UNIQUE_CONSTRAINT_NAME MATCH_OPTION UPDATE_RULE DELETE_RULE TABLE_NAME REFERENCED_TABLE_NAME"},
    {"ROUTINES",
     "SPECIFIC_NAME ROUTINE_CATALOG ROUTINE_SCHEMA ROUTINE_NAME ROUTINE_TYPE DATA_TYPE #CHARACTER_MAXIMUM_LENGTH "
     "#CHARACTER_OCTET_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE #DATETIME_PRECISION CHARACTER_SET_NAME "
     "COLLATION_NAME DTD_IDENTIFIER ROUTINE_BODY ROUTINE_DEFINITION EXTERNAL_NAME EXTERNAL_LANGUAGE "
     "PARAMETER_STYLE IS_DETERMINISTIC SQL_DATA_ACCESS SQL_PATH SECURITY_TYPE @CREATED @LAST_ALTERED SQL_MODE "
     "ROUTINE_COMMENT DEFINER CHARACTER_SET_CLIENT COLLATION_CONNECTION DATABASE_COLLATION"},
    {"SCHEMATA",
     "CATALOG_NAME SCHEMA_NAME DEFAULT_CHARACTER_SET_NAME DEFAULT_COLLATION_NAME SQL_PATH DEFAULT_ENCRYPTION",
     fill_schemata},
    {"SCHEMA_PRIVILEGES", "GRANTEE TABLE_CATALOG TABLE_SCHEMA PRIVILEGE_TYPE IS_GRANTABLE"},
    {"SESSION_STATUS", kNameAndValue, fill_status},
    {"SESSION_VARIABLES", kNameAndValue, fill_variables<false>},
    {"STATISTICS",
     "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME #NON_UNIQUE INDEX_SCHEMA INDEX_NAME #SEQ_IN_INDEX COLUMN_NAME COLLATION "
     "#CARDINALITY #SUB_PART PACKED NULLABLE INDEX_TYPE COMMENT INDEX_COMMENT IS_VISIBLE EXPRESSION",
     fill_statistics},
    {"TABLES",
     "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE ENGINE #VERSION ROW_FORMAT #TABLE_ROWS #AVG_ROW_LENGTH "
     "#DATA_LENGTH #MAX_DATA_LENGTH #INDEX_LENGTH #DATA_FREE #AUTO_INCREMENT @CREATE_TIME @UPDATE_TIME @CHECK_TIME "
     "TABLE_COLLATION #CHECKSUM CREATE_OPTIONS TABLE_COMMENT",
     fill_tables},
    {"TABLE_CONSTRAINTS",
     "CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME TABLE_SCHEMA TABLE_NAME CONSTRAINT_TYPE ENFORCED",
     fill_constraints},
    {"TABLE_PRIVILEGES", "GRANTEE TABLE_CATALOG TABLE_SCHEMA TABLE_NAME PRIVILEGE_TYPE IS_GRANTABLE"},
    {"TRIGGERS",
     "TRIGGER_CATALOG TRIGGER_SCHEMA TRIGGER_NAME EVENT_MANIPULATION EVENT_OBJECT_CATALOG EVENT_OBJECT_SCHEMA "
     "EVENT_OBJECT_TABLE #ACTION_ORDER ACTION_CONDITION ACTION_STATEMENT ACTION_ORIENTATION ACTION_TIMING "
     "ACTION_REFERENCE_OLD_TABLE ACTION_REFERENCE_NEW_TABLE ACTION_REFERENCE_OLD_ROW ACTION_REFERENCE_NEW_ROW "
     "@CREATED SQL_MODE DEFINER CHARACTER_SET_CLIENT COLLATION_CONNECTION DATABASE_COLLATION"},
    {"USER_PRIVILEGES", "GRANTEE TABLE_CATALOG PRIVILEGE_TYPE IS_GRANTABLE", fill_privileges},
    {"VIEWS",
     "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME VIEW_DEFINITION CHECK_OPTION IS_UPDATABLE DEFINER SECURITY_TYPE "
     "CHARACTER_SET_CLIENT COLLATION_CONNECTION",
     fill_views},
});

}  // namespace

const std::vector<std::shared_ptr<const Table>>& system_tables() {
  static const auto tables = [] {
    constexpr std::uint32_t kLength = 1024;
    std::vector<std::shared_ptr<const Table>> all;
    for (const auto& [name, columns, fill] : kSystemTables) {
      const auto table = std::make_shared<SystemTable>();
      table->definition.name = {std::string(kInformationSchema), std::string(name)};
      table->fill = fill;
      for (std::string_view column : split(columns, ' ')) {
        const Type type = column[0] == '#' ? Type::integer : column[0] == '@' ? Type::datetime : Type::text;
        if (type != Type::text) column.remove_prefix(1);
        table->definition.columns.push_back({std::string(column), type, type == Type::text ? kLength : 0});
      }
      all.push_back(table);
    }
    return all;
  }();
  return tables;
}

}  // namespace pinbad::sql
