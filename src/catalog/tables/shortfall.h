#pragma once

#include <optional>
#include <string>
#include <utility>

#include <fmt/chrono.h>

#include "catalog/tables/bounds.h"
#include "catalog/tables/provider.h"

namespace pinbad::catalog {

// A table that lacks what came before some time. It warns the statement, once, if a scan asks for any of that.
class Shortfall {
 public:
  Shortfall() = default;  // Nothing is lacking.

  // `why` ends the sentence "Table 'x' covers only the last 200 s, since 14:00:20 UTC, ".
  Shortfall(const sql::TableRead& table, const StatementRead& read, WallTime since, std::string_view why)
      : statement_(&read.statement),
        since_(since),
        warning_(fmt::format("Table '{}' covers only the last {:.0f} s, since {:%T} UTC, {}",
                             table.table->info().name.table, to_seconds(read.sources.clock.wall() - since),
                             fmt::gmtime(std::chrono::system_clock::to_time_t(since)), why)) {}

  void check(const Bounds& time) const {
    if (statement_ == nullptr || time.low >= since_.time_since_epoch().count()) return;
    std::exchange(statement_, nullptr)->warn(sql::ErrorCode::general, warning_);
  }

 private:
  mutable sql::StatementContext* statement_ = nullptr;  // Null once it has been warned.
  WallTime since_;
  std::string warning_;
};

}  // namespace pinbad::catalog
