#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "pinbad/base/clock.h"
#include "pinbad/base/histogram.h"
#include "pinbad/base/id_index.h"
#include "pinbad/report/compiled_spec.h"
#include "pinbad/report/pages.h"

namespace pinbad::report {

// What a reader must be told about the events of some stretch of time.
struct Caveats {
  // By their indexes in the spec.
  struct Parts {
    std::bitset<ReportSpec::kPartsMax> measures;
    std::bitset<ReportSpec::kPartsMax> histograms;
  };

  bool has_overflow = false;      // Some are under kOtherKey, for lack of room.
  bool has_filter_error = false;  // Some met an error in a test.
  Parts lacking;                  // Some were counted by an earlier timeline, which did not keep these.

  void include(const Caveats& other) {
    has_overflow |= other.has_overflow;
    has_filter_error |= other.has_filter_error;
    lacking.measures |= other.lacking.measures;
    lacking.histograms |= other.lacking.histograms;
  }
};

// One step of a timeline. Each event is in exactly one step.
struct Step {
  WallTime time;     // Its start. Strictly ascending.
  Duration covered;  // The time really counted: less than a step for the first one, and for the one still filling.
  bool closed;       // It will not change again, except by merging into a coarse step.
  bool coarse;
  ChunkRef chunk;
  ChunkRef inherited;  // The part of `chunk` that an earlier timeline counted, if any: it may be `chunk` itself.
  Duration length{};   // Its events all came before time + length.
  Caveats caveats;
  Duration inherited_covered{};  // The part of `covered` that an earlier timeline counted.
};

// How a report is, and what it has done since it started.
struct ReportStats {
  Duration uptime{};
  Duration covered{};  // The time for which it has every event.
  Duration cpu{};
  std::size_t rows = 0;
  std::size_t bytes = 0;
  bool overflowed = false;          // It holds events under kOtherKey, for lack of room.
  bool shortened = false;           // It has less than its whole window, for lack of memory.
  bool started_late = false;        // It has less than its whole window, since the pool had no more when it started.
  std::string stop_reason;          // If not empty, it is empty and counts nothing.
  std::string last_error;           // Of a filter, while the report still lacks the event that met it.
  std::uint64_t keyless_count = 0;  // The count of a report that has no keys.
  std::uint64_t requests_seen = 0;
  std::uint64_t requests_counted = 0;
  std::uint64_t requests_filtered = 0;
  std::uint64_t requests_without_tag = 0;  // They lacked a request tag that is a key.
  std::uint64_t timers_seen = 0;
  std::uint64_t timers_counted = 0;
  std::uint64_t timers_filtered = 0;
  std::uint64_t filter_errors = 0;         // Events among the filtered ones for which a filter had no verdict.
  std::vector<std::uint64_t> lacking_key;  // For each key, the events skipped because they lacked its tag.
  std::uint64_t overflow_events = 0;       // Sent to kOtherKey.
  std::uint64_t slices_retired_early = 0;
};

// A report at one moment. It copies no row: it shares pages and chunks with the builder, which never changes one that
// it has shared. So any number of threads read it with no lock.
struct Snapshot {
  ReportRef report;
  ReportStats stats;
  std::vector<Step> steps;        // Of a timeline, those that had events, oldest first.
  std::vector<Step> quiet_steps;  // Those that had none, and have no chunk. While pinbad was down there is neither.
  std::vector<ChunkRef> chunks;   // Of any other report.
  std::vector<ChunkRef> histogram_chunks;  // They hold the same histograms as `chunks`, and may be far fewer.
  std::vector<double> totals;              // Of each additive measure, over all rows.

  std::vector<std::uint64_t> row_bits;  // Which ids are in use.
  std::shared_ptr<const SharedPages<TextPage>> text_pages;
  SharedPages<KeyPage> key_pages;
  SharedPages<TotalPage> total_pages;
  Carries carries;

  // For a report of a family, the pages and chunks are those of a report with more keys. Each row here is then a group
  // of rows there, and has the id of their first.
  std::vector<std::size_t> key_places;  // Of each key, among those in the pages.
  std::vector<RowId> next_in_group;     // By id; kNoId for the last. Empty if each row is a group of one.

  [[nodiscard]] const ReportSpec& spec() const { return report->spec; }
  [[nodiscard]] std::vector<RowId> rows() const;  // Ascending, which means nothing.

  // Nothing for a missing tag. Equal texts have the same address.
  [[nodiscard]] std::optional<std::string_view> key(RowId row, std::size_t index) const {
    const KeyPage& page = *key_pages[row / kPageIds];
    const TextId id = page[row % kPageIds * (page.size() / kPageIds) + kMarkWords + key_places[index]];
    return id == kMissingText ? std::nullopt : std::optional((*text_pages)[id / kPageIds]->text(id));
  }

  // Of an additive measure, over all that the report holds. A timeline has totals only of its count.
  [[nodiscard]] double total(RowId row, std::size_t measure) const {
    return has_whole_totals() ? static_cast<double>(low_bits(row, measure)) : total_of_parts(row, measure);
  }

  [[nodiscard]] Amount exact_total(RowId row, std::size_t measure) const;

  // Calls visit(row, total) for each of rows(). It finds each page once and lists no rows, which halves the
  // time of a top 5.
  template <typename Visit>
  void for_each_total(std::size_t measure, Visit visit) const {
    if (!has_whole_totals()) {
      for_each_bit(row_bits, [&](RowId row) { visit(row, total_of_parts(row, measure)); });
      return;
    }
    const std::size_t stride = totals.size();
    for (std::size_t page = 0; page < row_bits.size(); ++page) {
      if (row_bits[page] == 0) continue;
      const std::uint64_t* const first = total_pages[page]->data() + measure;
      for_each_bit({&row_bits[page], 1}, [&](RowId slot) {
        visit(static_cast<RowId>(page * kPageIds + slot), static_cast<double>(first[slot * stride]));
      });
    }
  }

  // Calls visit(id) for each row of the pages and chunks that is part of this one.
  template <typename Visit>
  void for_each_part(RowId row, Visit visit) const {
    for (; row != kNoId; row = next_in_group.empty() ? kNoId : next_in_group[row]) visit(row);
  }

  // Of its lists of pages and chunks, which are its own.
  [[nodiscard]] std::size_t list_bytes() const;

 private:
  // Whether each row's total is one word of its page.
  [[nodiscard]] bool has_whole_totals() const { return next_in_group.empty() && carries.empty(); }
  [[nodiscard]] std::uint64_t low_bits(RowId row, std::size_t measure) const {
    return (*total_pages[row / kPageIds])[row % kPageIds * totals.size() + measure];
  }
  [[nodiscard]] double total_of_parts(RowId row, std::size_t measure) const;
};

// Works out from a snapshot's chunks what rows keep no running total of, so that a percentile or a maximum costs the
// statement that asks for it and not every packet. Not thread-safe.
class RowMerger {
 public:
  explicit RowMerger(const Snapshot& snapshot) : snapshot_(snapshot) {}

  [[nodiscard]] std::span<const Bin> bins(RowId row, std::size_t histogram);  // Valid until the next call.
  [[nodiscard]] Amount amount(RowId row, std::size_t measure);

  // What bins() may come to keep of this snapshot, besides one row's bins.
  [[nodiscard]] static std::size_t kept_bytes_max(const Snapshot& snapshot);

 private:
  [[nodiscard]] std::span<const Cell> find_cells(RowId row, std::span<const ChunkRef> chunks);
  void add_to_sum(RowId part, std::size_t histogram);
  void merge_later_parts();

  const Snapshot& snapshot_;
  std::vector<Cell> cells_;
  std::optional<std::pair<RowId, std::size_t>> binned_;  // The row and histogram that `bins_` has.
  HistogramSum sum_;
  std::vector<Bin> bins_;
  std::size_t rows_binned_ = 0;
  absl::flat_hash_map<RowId, std::string> merged_parts_;  // Their first histograms, encoded.
};

}  // namespace pinbad::report
