#include "sql/exec/row_source.h"

#include <algorithm>

namespace pinbad::sql {
namespace {

Domain domain_of(const Column& column) {
  Domain domain = Domain::of(column.type);
  if (column.type == Type::datetime || column.type == Type::decimal) domain.decimals = column.decimals;
  domain.nullable = column.nullable;
  domain.length = column.length;
  return domain;
}

}  // namespace

std::size_t RowSource::column_count() const {
  return query != nullptr ? query->columns.size() : table->info().columns.size();
}

const std::string& RowSource::column_name(std::size_t column) const {
  return query != nullptr ? query->columns[column].name : table->info().columns[column].name;
}

double RowSource::estimated_rows() const {
  return std::max(1.0, query != nullptr ? query->estimated_rows() : static_cast<double>(rows->estimated_count()));
}

ColumnRef* RowSource::column(std::size_t index) {
  if (const auto known = std::ranges::find(refs, index, &ColumnRef::column); known != refs.end()) return *known;
  auto* ref = context_.make<ColumnRef>(*this, index, context_.zone());
  ref->domain = query != nullptr ? query->columns[index].domain : domain_of(table->info().columns[index]);
  ref->domain.nullable |= outer;
  if ((ref->domain.type == Type::datetime || ref->domain.type == Type::text) && context_.takes_shortcuts())
    ref->decided_by = ref;
  ref->hides_digits = query != nullptr && query->columns[index].hides_digits;
  if (query != nullptr && !query->cells().empty()) ref->cell = query->cells()[index];
  return refs.emplace_back(ref);
}

ColumnRef* RowSource::tag(std::string_view name) {
  context_.tick(refs.size());
  const auto is_it = [&](const ColumnRef* ref) { return ref->column == ColumnRef::kTag && ref->tag == name; };
  if (const auto known = std::ranges::find_if(refs, is_it); known != refs.end()) return *known;
  context_.charge(name.size());
  auto* ref = context_.make<ColumnRef>(*this, ColumnRef::kTag, context_.zone());
  ref->domain = Domain::of(Type::text);
  ref->tag = name;
  if (context_.takes_shortcuts()) ref->decided_by = ref;
  return refs.emplace_back(ref);
}

void RowSource::narrow(const ColumnBound& bound) {
  if (query != nullptr) return query->narrow(bound.ref->column, bound.comparison, bound.value);
  if (bound.ref->definition() != nullptr) outside_bounds.push_back(bound);
}

void RowSource::run_query(const Proceed& proceed) {
  stored = nullptr;
  if (!query->cells().empty()) {
    return query->walk([&] {
      ++rows_walked;
      return proceed();
    });
  }
  query->run([&](std::span<const Value> row) {
    stored = row.data();
    return proceed();
  });
}

void ColumnRef::read_run(Value* first, std::size_t stride, std::size_t rows) {
  source.cursor->get_run(column, first, stride);
  for (std::size_t i = 0; domain.type == Type::datetime && i < rows; ++i) first[i * stride] = civil(first[i * stride]);
}

void ColumnRef::convert(std::int64_t time) {
  last_value_ = temporal::datetime_value(zone_.to_civil(temporal::floor_to(time, temporal::unit_of(domain.decimals))));
  last_time_ = time;
}

std::optional<std::size_t> RowRun::slot_of(const Expr* expr) const {
  const auto found = std::ranges::find(source.refs, expr);
  return found == source.refs.end() ? std::nullopt : std::optional((*found)->slot);
}

TextNumbers::Run RowRun::numbers_of(Context& context, const Expr* expr) const {
  const std::optional<std::size_t> slot = slot_of(expr);
  if (slot && expr->domain.type == Type::text) return context.text_numbers().of(rows, *slot);
  TextNumbers::Run none;
  none.fill(kNoId);
  return none;
}

}  // namespace pinbad::sql
