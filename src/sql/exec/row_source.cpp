#include "sql/exec/row_source.h"

#include <algorithm>

namespace pinbad::sql {
namespace {

class DatetimeRef final : public ColumnRef {
 public:
  DatetimeRef(RowSource& owner, std::size_t index, const temporal::Zone& zone)
      : ColumnRef(owner, index), zone_(zone), unit_(temporal::unit_of(definition()->decimals)) {}

  Value eval() override { return source.stored != nullptr ? source.stored[slot] : civil(source.cursor->get(column)); }

  void read_run(Value* first, std::size_t stride, std::size_t rows) override {
    ColumnRef::read_run(first, stride, rows);
    for (std::size_t i = 0; i < rows; ++i) first[i * stride] = civil(first[i * stride]);
  }

 private:
  [[nodiscard]] Value civil(const Value& cell) const {
    return cell.is_null() ? cell : temporal::datetime_value(zone_.to_civil(temporal::floor_to(cell.integer(), unit_)));
  }

  const temporal::Zone& zone_;
  std::int64_t unit_;
};

class TagRef final : public ColumnRef {
 public:
  TagRef(RowSource& owner, std::string_view tag) : ColumnRef(owner, kTag), name(tag) {
    domain = Domain::of(Type::text);
  }

  Value eval() override { return source.stored != nullptr ? source.stored[slot] : source.cursor->tag(name); }

  const std::string name;
};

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
  const Domain domain = query != nullptr ? query->columns[index].domain : domain_of(table->info().columns[index]);
  ColumnRef* ref = query == nullptr && domain.type == Type::datetime
                       ? context_.make<DatetimeRef>(*this, index, context_.zone())
                       : context_.make<ColumnRef>(*this, index);
  ref->domain = domain;
  ref->domain.nullable |= outer;
  return refs.emplace_back(ref);
}

ColumnRef* RowSource::tag(std::string_view name) {
  context_.tick(refs.size());
  for (ColumnRef* ref : refs) {
    if (ref->column == ColumnRef::kTag && static_cast<TagRef*>(ref)->name == name) return ref;
  }
  context_.charge(name.size());
  ColumnRef* ref = context_.make<TagRef>(*this, name);
  return refs.emplace_back(ref);
}

std::optional<std::size_t> RowRun::slot_of(const Expr* expr) const {
  const auto found = std::ranges::find(source.refs, expr);
  return found == source.refs.end() ? std::nullopt : std::optional((*found)->slot);
}

}  // namespace pinbad::sql
