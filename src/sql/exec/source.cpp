#include "sql/exec/source.h"

#include <algorithm>

namespace pinbad::sql {
namespace {

class DatetimeField final : public Field {
 public:
  DatetimeField(Source& owner, std::size_t index, const temporal::Zone& zone)
      : Field(owner, index), zone_(zone), unit_(temporal::unit_of(definition()->decimals)) {}

  Value eval() override { return source.stored != nullptr ? source.stored[slot] : civil(source.cursor->get(column)); }

  void read_run(Value* first, std::size_t stride, std::size_t rows) override {
    Field::read_run(first, stride, rows);
    for (std::size_t i = 0; i < rows; ++i) first[i * stride] = civil(first[i * stride]);
  }

 private:
  [[nodiscard]] Value civil(const Value& cell) const {
    return cell.is_null() ? cell : temporal::datetime_value(zone_.to_civil(temporal::floor_to(cell.integer(), unit_)));
  }

  const temporal::Zone& zone_;
  std::int64_t unit_;
};

class TagField final : public Field {
 public:
  TagField(Source& owner, std::string_view tag) : Field(owner, kTag), name(tag) { shape = Shape::of(Type::text); }

  Value eval() override { return source.stored != nullptr ? source.stored[slot] : source.cursor->tag(name); }

  const std::string name;
};

Shape shape_of(const Column& column) {
  Shape shape = Shape::of(column.type);
  if (column.type == Type::datetime || column.type == Type::decimal) shape.decimals = column.decimals;
  shape.nullable = column.nullable;
  shape.length = column.length;
  return shape;
}

}  // namespace

std::size_t Source::column_count() const {
  return query != nullptr ? query->columns.size() : table->info().columns.size();
}

const std::string& Source::column_name(std::size_t column) const {
  return query != nullptr ? query->columns[column].name : table->info().columns[column].name;
}

double Source::estimated_rows() const {
  return std::max(1.0, query != nullptr ? query->estimated_rows() : static_cast<double>(rows->estimated_count()));
}

Field* Source::column(std::size_t index) {
  if (const auto known = std::ranges::find(fields, index, &Field::column); known != fields.end()) return *known;
  const Shape shape = query != nullptr ? query->columns[index].shape : shape_of(table->info().columns[index]);
  Field* field = query == nullptr && shape.type == Type::datetime
                     ? context_.make<DatetimeField>(*this, index, context_.zone())
                     : context_.make<Field>(*this, index);
  field->shape = shape;
  field->shape.nullable |= outer;
  return fields.emplace_back(field);
}

Field* Source::tag(std::string_view name) {
  context_.tick(fields.size());
  for (Field* field : fields) {
    if (field->column == Field::kTag && static_cast<TagField*>(field)->name == name) return field;
  }
  context_.charge(name.size());
  Field* field = context_.make<TagField>(*this, name);
  return fields.emplace_back(field);
}

std::optional<std::size_t> Run::slot_of(const Expr* expr) const {
  const auto found = std::ranges::find(source.fields, expr);
  return found == source.fields.end() ? std::nullopt : std::optional((*found)->slot);
}

}  // namespace pinbad::sql
