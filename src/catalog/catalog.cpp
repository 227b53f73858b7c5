#include "pinbad/catalog/catalog.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "catalog/definitions/definitions_file.h"
#include "catalog/definitions/succession.h"
#include "catalog/definitions/table_factory.h"
#include "catalog/procedures.h"
#include "pinbad/base/version.h"
#include "pinbad/history/history.h"
#include "pinbad/incident/monitor.h"
#include "pinbad/notify/notifier.h"
#include "pinbad/sql/parser.h"

namespace pinbad::catalog {
namespace {

using sql::Error;
using sql::ErrorCode;
using sql::ast::IfExists;

class PinbaCatalog final : public Catalog {
 public:
  PinbaCatalog(Options options, const Sources& sources)
      : options_(std::move(options)),
        sources_(sources),
        started_(sources.clock.now()),
        factory_(options_, sources_),
        schema_(std::make_shared<const Schema>([this] { return factory_.default_tables(); })) {
    for (const TableRef& table : schema_->tables()) {
      const std::string& name = table->info().name.table;
      const bool is_main = name == "info" || name == "report_by_script_name";
      if (options_.serves_only_finder || (!starts_at_once(*table) && !is_main)) continue;
      sources_.builder.start(table->provider().report());
      always_running_[name] = table;
    }
  }

  std::expected<void, std::string> load() {
    auto file = DefinitionsFile::open(options_.datadir);
    if (!file) return std::unexpected(file.error());
    const auto text = file->load(sources_.log);
    if (!text) return std::unexpected(text.error());
    Schema schema = *schema_;
    try {
      factory_.replay(*text, schema);
    } catch (const Error& error) {
      return std::unexpected(fmt::format("{} is damaged: {}", file->path(), error.what()));
    }
    for (const TableRef& table : schema.tables()) start_if_due(*table);
    schema_ = std::make_shared<const Schema>(std::move(schema));
    file_ = std::move(*file);
    return {};
  }

  std::vector<std::string> databases() const override {
    const auto current = schema();
    return {current->databases().begin(), current->databases().end()};
  }

  std::vector<std::shared_ptr<const sql::Table>> tables(const std::string& database) const override {
    std::vector<TableRef> tables = schema()->tables(database);
    return {std::move_iterator(tables.begin()), std::move_iterator(tables.end())};
  }

  std::vector<std::shared_ptr<const sql::Table>> tables_like(const std::string& database,
                                                             std::string_view name) const override {
    const std::vector<TableRef> tables = schema()->tables(database, sql::hash_text(name));
    return {tables.begin(), tables.end()};
  }

  std::shared_ptr<const sql::Table> find(const sql::TableName& name) const override { return schema()->find(name); }

  std::vector<std::unique_ptr<sql::Rows>> read(std::span<const sql::TableRead> reads,
                                               sql::StatementContext& context) override {
    if (reads.empty()) return {};
    report::ReadRequest request = request_for(context);
    for (const sql::TableRead& read : reads) request.include(own(*read.table).provider().needs);
    const StatementReadRef read(
        new StatementRead{sources_, sources_.incidents, started_, context, schema(), sources_.builder.read(request)});
    const report::Reading& reading = read->reading;
    context.charge(reading.list_bytes);
    if (reading.lag > std::chrono::milliseconds(100)) {
      context.warn(ErrorCode::general,
                   fmt::format("Packets are arriving faster than they can be counted: this answer is {:.1f} s old",
                               to_seconds(reading.lag)));
    }
    std::vector<std::unique_ptr<sql::Rows>> rows;
    rows.reserve(reads.size());
    for (const sql::TableRead& each : reads) {
      const Table& table = own(*each.table);
      rows.push_back(table.as_declared(table.provider().rows(each, read)));
    }
    return rows;
  }

  void create_database(const std::string& name, bool if_not_exists, sql::StatementContext& context) override {
    if (!change([&](Schema& schema,
                    history::TimelineChange& /*timelines*/) { return schema.create_database(name, if_not_exists); },
                {})) {
      context.warn(ErrorCode::database_exists, fmt::format("Database '{}' already exists", name));
    }
  }

  void drop_database(const std::string& name, bool if_exists, sql::StatementContext& context) override {
    if (!change([&](Schema& schema,
                    history::TimelineChange& /*timelines*/) { return schema.drop_database(name, if_exists); },
                {.drops = true, .statement = &context})) {
      context.warn(ErrorCode::cannot_drop_database, fmt::format("Database '{}' doesn't exist", name));
    }
  }

  void create_table(sql::TableInfo definition, bool if_not_exists, sql::StatementContext& context) override {
    add(factory_.table(definition, Origin::statement), if_not_exists ? IfExists::skip : IfExists::fail, context);
  }

  void create_materialized_view(const sql::TableName& name, const sql::ast::CreateMaterializedView& statement,
                                sql::StatementContext& context) override {
    add(factory_.view(name, statement, Origin::statement), statement.if_exists, context);
  }

  void create_view(const sql::TableName& name, const sql::ast::CreateView& statement,
                   sql::StatementContext& context) override {
    add(factory_.view(name, statement, Origin::statement), statement.if_exists, context);
  }

  void drop_tables(std::span<const sql::TableName> names, bool if_exists, sql::StatementContext& context) override {
    change(
        [&](Schema& schema, history::TimelineChange& /*timelines*/) {
          bool changed = false;
          for (const sql::TableName& name : names) {
            if (schema.drop(name, if_exists)) {
              changed = true;
            } else {
              context.warn(ErrorCode::bad_table, fmt::format("Unknown table '{}.{}'", name.database, name.table));
            }
          }
          return changed;
        },
        {.drops = true, .statement = &context});
  }

  void rename_tables(std::span<const sql::Rename> renames) override {
    change(
        [&](Schema& schema, history::TimelineChange& /*timelines*/) {
          for (const sql::Rename& rename : renames) schema.rename(rename);
          return true;
        },
        {});
  }

  void delete_all(const sql::Table& table, sql::StatementContext& context) override {
    if (!own(table).provider().is_deletable) {
      throw Error(
          ErrorCode::read_only_table,
          fmt::format("Table '{}' is read-only; DELETE FROM request empties all the tables", table.info().name.table));
    }
    {
      const std::scoped_lock lock(change_mutex_);  // A view that is being replaced would bring its steps back.
      sources_.builder.delete_all();
    }
    sources_.incidents.clear();
    if (sources_.history == nullptr) return;
    if (const auto forgotten = sources_.history->forget(); !forgotten) {
      context.warn(ErrorCode::write_failed,
                   fmt::format("History is still on disk, and goes as soon as it can: {}", forgotten.error()));
    }
  }

  void call(const sql::ProcedureCall& call, sql::StatementContext& context) override {
    call_procedure(call, sources_, context);
  }

  std::optional<NamedReport> find_report(std::string_view name) const override {
    const auto current = schema();
    TableRef table = current->find({std::string(kDefaultDatabase), std::string(name)});
    if (const std::size_t dot = name.find('.'); !table && dot != std::string_view::npos) {
      table = current->find({std::string(name.substr(0, dot)), std::string(name.substr(dot + 1))});
    }
    // What runs from the start is exported even if its table was dropped.
    if (const auto found = always_running_.find(name); !table && found != always_running_.end()) table = found->second;
    if (!table || !table->provider().layout) return std::nullopt;
    NamedReport named{table->provider().report()};
    for (std::size_t key = 0; key < named.report->spec.keys.size(); ++key)
      named.key_names.push_back(table->key_name(key));
    return named;
  }

  report::ReportRef acquire(const report::ReportSpec& spec) const override { return acquire_report(spec, sources_); }

  std::vector<Statistic> statistics() const override {
    std::vector<Statistic> all = collect_statistics(sources_);
    std::ranges::move(sources_.incidents.statistics(), std::back_inserter(all));
    if (sources_.history != nullptr) std::ranges::move(sources_.history->statistics(), std::back_inserter(all));
    std::ranges::move(sources_.notifier.statistics(), std::back_inserter(all));
    return all;
  }

  std::vector<sql::NamedValue> status() const override {
    std::vector<sql::NamedValue> rows{{"Pinba_engine_version", std::string(version())},
                                      {"Pinba_notify_last_error", sources_.notifier.last_error()}};
    for (const Statistic& statistic : statistics()) {
      rows.push_back({statistic.status_name(), static_cast<std::int64_t>(statistic.value)});
    }
    std::ranges::move(pinba2_status(sources_, started_), std::back_inserter(rows));
    return rows;
  }

  void announce_timelines() const {
    if (sources_.history != nullptr) sources_.history->change_timelines({timelines_of(*schema())});
  }

 private:
  static const Table& own(const sql::Table& table) { return dynamic_cast<const Table&>(table); }
  static bool starts_at_once(const Table& table) {
    return table.provider().layout && table.provider().layout->starts_at_once;
  }

  // Broken tables are among them, since they may have been timelines.
  static bool may_have_history(const TableRef& table) {
    const TableProvider& provider = table->provider();
    return provider.is_broken || (provider.layout && provider.layout->spec.retention.is_timeline());
  }

  void start_if_due(const Table& table) const {
    if (starts_at_once(table)) sources_.builder.start(table.provider().report());
  }

  std::shared_ptr<const Schema> schema() const {
    const std::lock_guard lock(schema_mutex_);
    return schema_;
  }

  std::vector<history::NamedTimeline> timelines_of(const Schema& schema) const {
    if (options_.serves_only_finder) return {};
    std::vector<TableRef> tables;
    std::ranges::copy(always_running_ | std::views::values, std::back_inserter(tables));
    std::ranges::copy(schema.tables(), std::back_inserter(tables));
    std::vector<history::NamedTimeline> timelines;
    for (const TableRef& table : tables) {
      if (!may_have_history(table)) continue;
      const auto& [database, name] = table->info().name;
      timelines.push_back({fmt::format("{}.{}", sql::quote_identifier(database), sql::quote_identifier(name)),
                           table->provider().is_broken ? nullptr : table->provider().report()});
    }
    return timelines;
  }

  // What a statement does to history, besides what the schema shows.
  struct Effect {
    bool drops = false;
    sql::StatementContext* statement = nullptr;  // Is warned if the disk does not follow.
    history::TimelineChange change;
  };

  // Returns whether history has to follow.
  bool follow_timelines(const Schema& before, const Schema& after, Effect& effect) const {
    const std::vector<history::NamedTimeline> had = timelines_of(before);
    effect.change.timelines = timelines_of(after);
    if (had == effect.change.timelines) return false;
    std::set<std::string_view> names;
    std::set<report::ReportRef> reports{nullptr};
    for (const auto& [name, report] : effect.change.timelines) {
      names.insert(name);
      reports.insert(report);
    }
    for (const auto& [name, report] : had) {
      // A view that is made again must not find the old one's steps, though a reader may still hold those.
      if (!reports.contains(report)) sources_.builder.retire(report);
      if (effect.drops && !names.contains(name)) effect.change.dropped.push_back(name);
    }
    if (sources_.history == nullptr) return false;
    sources_.history->change_timelines(std::exchange(effect.change, {}));
    return true;
  }

  // Applies `edit` to a copy of the schema and, if it says that it changed something, stores and publishes the copy.
  template <typename Edit>
  bool change(Edit edit, Effect effect) {
    std::unique_lock one_at_a_time(change_mutex_);
    const auto before = schema();
    auto after = std::make_shared<Schema>(*before);
    if (!edit(*after, effect.change)) return false;
    const SchemaChanges changes = after->take_changes();
    if (after->user_object_count() > std::max(options_.tables_max, before->user_object_count())) {
      throw Error(ErrorCode::cannot_create_table,
                  fmt::format("There are {} tables, views and databases already; drop some, or raise pinba_tables_max",
                              options_.tables_max));
    }
    if (file_) {
      if (const auto saved = file_->save(changes.statements, [&] { return after->statements(); }); !saved) {
        throw Error(ErrorCode::write_failed, fmt::format("Nothing was changed: {}", saved.error()));
      }
    }
    {
      const std::lock_guard lock(schema_mutex_);
      schema_ = after;
    }
    if (std::ranges::none_of(changes.tables, may_have_history) || !follow_timelines(*before, *after, effect))
      return true;
    one_at_a_time.unlock();
    if (const auto settled = sources_.history->settle(); !settled && effect.statement != nullptr) {
      effect.statement->warn(ErrorCode::write_failed,
                             fmt::format("The history on disk follows as soon as it can: {}", settled.error()));
    }
    return true;
  }

  void add(const TableRef& table, IfExists if_exists, sql::StatementContext& context) {
    const auto edit = [&](Schema& schema, history::TimelineChange& timelines) {
      const TableRef replaced = if_exists == IfExists::replace ? schema.find(table->info().name) : nullptr;
      if (!schema.add(table, if_exists)) return false;
      if (replaced) timelines.predecessor = hand_on_history(*replaced, *table, sources_.builder, context);
      if (timelines.predecessor) timelines.successor = table->provider().report();
      return true;
    };
    if (!change(edit, {.statement = &context})) {
      return context.warn(ErrorCode::table_exists, fmt::format("Table '{}' already exists", table->info().name.table));
    }
    if (const auto misplaced = table->find_misplaced_column()) context.warn(ErrorCode::general, *misplaced);
    start_if_due(*table);
  }

  const Options options_;
  const Sources sources_;
  const Instant started_;
  const TableFactory factory_;
  std::map<std::string, TableRef, std::less<>> always_running_;  // Built in, by name. Constant after construction.

  std::mutex change_mutex_;  // Guards `file_`. Taken before `schema_mutex_`.
  std::optional<DefinitionsFile> file_;

  mutable std::mutex schema_mutex_;  // Guards the pointer, so readers never wait for the disk.
  std::shared_ptr<const Schema> schema_;
};

}  // namespace

std::expected<std::unique_ptr<Catalog>, std::string> Catalog::open(const Options& options, const Sources& sources) {
  auto catalog = std::make_unique<PinbaCatalog>(options, sources);
  if (!options.datadir.empty()) {
    if (const auto loaded = catalog->load(); !loaded) return std::unexpected(loaded.error());
  }
  catalog->announce_timelines();
  return catalog;
}

}  // namespace pinbad::catalog
