#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/tables/provider.h"
#include "pinbad/sql/memory_rows.h"

namespace pinbad::catalog {

// A small table that has a row for each Item, and is worked out whole when it is read.
// Each column is a name and a function of the item, whose result gives the column's type.
template <typename Item>
class Listing final : public TableProvider {
 public:
  using Items = std::function<std::vector<Item>(const StatementRead& read)>;

  explicit Listing(Items items, report::ReadRequest items_need = {}) : items_(std::move(items)) {
    needs = std::move(items_need);
  }

  template <typename Read>
  Listing& add(std::string name, Read read) {
    using Result = decltype(plain(std::invoke(read, std::declval<const Item&>())));
    columns.push_back({std::move(name), type_of<Result>(), type_of<Result>() == sql::Type::text ? 256U : 0U});
    readers_.push_back(
        [read](const Item& item, std::string& storage) { return to_value(std::invoke(read, item), storage); });
    return *this;
  }

  // For what has no meaning here.
  Listing& add_null(std::initializer_list<const char*> names, sql::Type type = sql::Type::integer) {
    for (const char* name : names) {
      columns.push_back({name, type});
      readers_.push_back([](const Item&, std::string&) { return sql::Value(); });
    }
    return *this;
  }

  [[nodiscard]] std::shared_ptr<Listing> finish() { return std::make_shared<Listing>(std::move(*this)); }

  // Text that the cell needs is kept in `storage`.
  [[nodiscard]] sql::Value cell(const Item& item, std::size_t column, std::string& storage) const {
    return readers_[column](item, storage);
  }

  std::unique_ptr<sql::Rows> rows(const sql::TableRead& /*table*/, const StatementReadRef& read) const override {
    auto rows = std::make_unique<sql::MemoryRows>(readers_.size(), &read->statement.memory());
    std::vector<std::string> storage(readers_.size());
    std::vector<sql::Value> row(readers_.size());
    for (const Item& item : items_(*read)) {
      for (std::size_t i = 0; i < row.size(); ++i) row[i] = cell(item, i, storage[i]);
      rows->add(row);
    }
    return rows;
  }

 private:
  template <typename T>
  static T plain(T value);
  template <typename T>
  static T plain(std::optional<T> value);

  template <typename T>
  static constexpr sql::Type type_of() {
    if (std::same_as<T, WallTime>) return sql::Type::datetime;
    if (std::integral<T>) return sql::Type::integer;
    return std::floating_point<T> || std::same_as<T, Duration> ? sql::Type::real : sql::Type::text;
  }

  template <typename T>
  static sql::Value to_value(const T& value, std::string& storage) {
    if constexpr (requires { value.has_value(); }) {
      return value ? to_value(*value, storage) : sql::Value();
    } else if constexpr (std::same_as<T, WallTime>) {
      return sql::Value::of_integer(value.time_since_epoch().count());
    } else if constexpr (std::same_as<T, Duration>) {
      return sql::Value::of_real(to_seconds(value));
    } else if constexpr (std::integral<T>) {
      return sql::Value::of_integer(static_cast<std::int64_t>(value));
    } else if constexpr (std::floating_point<T>) {
      return sql::Value::of_real(value);
    } else {
      storage = value;
      return sql::Value::of_text(storage);
    }
  }

  Items items_;
  std::vector<std::function<sql::Value(const Item&, std::string&)>> readers_;
};

}  // namespace pinbad::catalog
