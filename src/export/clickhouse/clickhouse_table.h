#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pinbad/catalog/catalog.h"

// The ClickHouse table: its definition, and its rows in the RowBinary format. One table takes every timeline.
namespace pinbad::exporter {

// To run in order. `database` must be a plain identifier.
[[nodiscard]] std::vector<std::string> create_statements(std::string_view database);
[[nodiscard]] std::string insert_statement(std::string_view database);

// The timeline with whatever measures and histogram a row needs added. One that has them all comes back as it is, so
// that exporting it costs no second report. The error completes "not exported while".
[[nodiscard]] std::expected<report::ReportSpec, std::string> with_row_columns(report::ReportSpec spec);

// Tells one daemon's rows from another's, and from its own of an earlier run.
struct Origin {
  std::string node;
  std::uint64_t boot_id = 0;
};

// Encodes the cells of one timeline. Its arguments must outlive it.
class RowEncoder {
 public:
  // Requires a snapshot of a spec from with_row_columns().
  RowEncoder(const Origin& origin, std::string_view name, const std::vector<std::string>& key_names,
             const report::Snapshot& snapshot);

  // Leaves out what the step has inherited, which an earlier run has exported. False if that was all of the cell.
  bool append(const report::Step& step, report::Cell cell, std::string& out);

 private:
  void subtract(const report::Chunk& part, report::RowId row, std::vector<Bin>& bins);
  void append_keys(report::RowId row, std::string& out) const;

  const Origin& origin_;
  std::string_view name_;
  const std::vector<std::string>& key_names_;
  const report::Snapshot& snapshot_;
  std::size_t histogram_;
  std::vector<std::optional<std::size_t>> measures_;  // For each column of sums.
  std::vector<report::Amount> amounts_;
};

}  // namespace pinbad::exporter
