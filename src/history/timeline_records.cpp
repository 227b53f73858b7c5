#include "history/timeline_records.h"

#include <algorithm>

#include <absl/hash/hash.h>

#include "pinbad/base/text.h"

namespace pinbad::history {
namespace {

using report::Amount;
using report::PortableStep;
using report::StepConverter;
using report::StepFormat;
using Keys = std::vector<std::optional<std::string>>;

StepFormat format_in(const disk::TimelineHeader& header) {
  const auto all = [](const auto& names) { return std::vector<std::string>(names.begin(), names.end()); };
  return {header.events(), all(header.keys()), all(header.measures()), all(header.histograms())};
}

std::optional<disk::TimelineHeader> parse_header(const std::string& bytes) {
  disk::TimelineHeader header;
  if (!header.ParseFromString(bytes)) return std::nullopt;
  const auto parts = static_cast<std::size_t>(std::max(header.measures_size(), header.histograms_size()));
  return parts <= report::ReportSpec::kPartsMax ? std::optional(std::move(header)) : std::nullopt;
}

std::uint32_t number_of(const Keys& keys, KeyNumbers& numbers, disk::Record& record) {
  const auto [entry, is_new] = numbers.try_emplace(absl::Hash<Keys>()(keys), numbers.size());
  if (!is_new) return entry->second;
  disk::Keys& spelled = *record.add_new_keys();
  for (const std::optional<std::string>& key : keys) {
    if (!key) spelled.add_missing(spelled.texts_size());
    spelled.add_texts(key.value_or(""));
  }
  return entry->second;
}

void encode_step(const PortableStep& step, KeyNumbers& numbers, disk::Record& record) {
  disk::Step body;
  body.set_covered(step.covered.count());
  body.set_has_overflow(step.caveats.has_overflow);
  body.set_has_filter_error(step.caveats.has_filter_error);
  for (std::uint32_t i = 0; i < report::ReportSpec::kPartsMax; ++i) {
    if (step.caveats.lacking.measures[i]) body.add_lacking_measures(i);
    if (step.caveats.lacking.histograms[i]) body.add_lacking_histograms(i);
  }
  for (const auto& [keys, amounts, histograms] : step.rows) {
    body.add_keys(number_of(keys, numbers, record));
    for (const Amount amount : amounts) {
      if (amount >> 64U != 0) {
        body.mutable_high_amounts()->Resize(body.amounts_size(), 0);
        body.add_high_amounts(static_cast<std::uint64_t>(amount >> 64U));
      }
      body.add_amounts(static_cast<std::uint64_t>(amount));
    }
    for (const std::vector<Bin>& bins : histograms) {
      body.add_bin_counts(bins.size());
      for (std::uint32_t previous = 0; const auto [bucket, count] : bins) {
        const std::uint64_t gap = bucket - std::exchange(previous, bucket);
        if (count <= 2 || gap != 1) body.add_bins(gap * 4 + std::min<std::uint64_t>(count, 3));
        if (count > 2) body.add_bins(gap == 1 ? count * 4 : count);
      }
    }
  }
  record.set_body(body.SerializeAsString());
}

// Checks all that a report takes on trust, since a checksum does not show who wrote a file.
class StepDecoder {
 public:
  explicit StepDecoder(const StepFormat& format) : format_(format) {}

  bool read_keys(const FileContent& file) {
    for (const disk::Record& record : file.records) {
      for (const disk::Keys& spelled : record.new_keys()) {
        const auto is_text = [](const std::string& text) {
          return text.size() <= pool::kTextBytesMax && is_utf8(text);
        };
        Keys& keys = keys_.emplace_back(spelled.texts().begin(), spelled.texts().end());
        if (keys.size() != format_.keys.size() || !std::ranges::all_of(spelled.texts(), is_text)) return false;
        for (const std::uint32_t missing : spelled.missing()) {
          if (missing >= keys.size()) return false;
          keys[missing].reset();
        }
      }
    }
    return true;
  }

  bool decode(const disk::Record& record, PortableStep& step) {
    if (!body_.ParseFromString(record.body())) return false;
    step = {WallTime(Duration(record.from())),
            Duration(record.length()),
            Duration(body_.covered()),
            {body_.has_overflow(), body_.has_filter_error()}};
    const auto rows = static_cast<std::size_t>(body_.keys_size());
    if (step.covered < Duration(0) || step.covered > std::chrono::years(10) ||
        std::cmp_not_equal(body_.amounts_size(), rows * format_.measures.size()) ||
        std::cmp_not_equal(body_.bin_counts_size(), rows * format_.histograms.size()) ||
        !read_bits(body_.lacking_measures(), step.caveats.lacking.measures) ||
        !read_bits(body_.lacking_histograms(), step.caveats.lacking.histograms)) {
      return false;
    }
    next_amount_ = next_histogram_ = next_bin_ = 0;
    return std::ranges::all_of(body_.keys(), [&](std::uint32_t keys) {
      return read_row(keys, step.caveats.lacking, step.rows.emplace_back());
    });
  }

 private:
  static bool read_bits(const auto& indexes, auto& bits) {
    for (const std::uint32_t index : indexes) {
      if (index >= bits.size()) return false;
      bits.set(index);
    }
    return true;
  }

  bool read_row(std::uint32_t keys, const report::Caveats::Parts& lacking, PortableStep::Row& row) {
    constexpr Amount kCountMax = Amount{1} << 48U;  // So that no sum of counts wraps round to 0.
    if (keys >= keys_.size()) return false;
    row.keys = keys_[keys];
    row.amounts.resize(format_.measures.size());
    for (Amount& amount : row.amounts) {
      const Amount high = next_amount_ < body_.high_amounts_size() ? body_.high_amounts(next_amount_) : 0;
      amount = high << 64U | body_.amounts(next_amount_++);
    }
    row.histograms.resize(format_.histograms.size());
    const Amount count = row.amounts[report::ReportSpec::kCount];
    for (std::size_t i = 0; i < row.histograms.size(); ++i) {
      if (!read_bins(row.histograms[i]) || (row.histograms[i].empty() && !lacking.histograms[i])) return false;
    }
    return count > 0 && count < kCountMax;
  }

  bool read_bins(std::vector<Bin>& bins) {
    const std::uint32_t size = body_.bin_counts(next_histogram_++);
    // Past the end it gives 0, which is no valid count.
    const auto next_number = [this] { return next_bin_ < body_.bins_size() ? body_.bins(next_bin_++) : 0; };
    for (std::uint64_t bucket = 0; bins.size() < size;) {
      const std::uint64_t number = next_number();
      const std::uint64_t form = number % 4;
      const std::uint64_t gap = form == 0 ? 1 : number / 4;
      const std::uint64_t count = form == 3 ? next_number() : form == 0 ? number / 4 : form;
      bucket += gap;
      if (bucket > last_bucket_ || (gap == 0 && !bins.empty()) || count == 0 || count >> 56U != 0) return false;
      bins.push_back({static_cast<std::uint32_t>(bucket), count});
    }
    return true;
  }

  const StepFormat& format_;
  const std::uint32_t last_bucket_ = log_scale::bucket_of(Duration(pool::kTimeMax).count());
  std::vector<Keys> keys_;
  disk::Step body_;
  int next_amount_ = 0;
  int next_histogram_ = 0;
  int next_bin_ = 0;
};

// A closed step never changes, so the time that it covers tells it from any other content that its period has had.
std::uint64_t version_of(const report::Step& step) {
  auto version = static_cast<std::uint64_t>(step.covered.count());
  if (step.closed) return 2 * version;
  if (step.chunk) {
    for (const report::Cell cell : *step.chunk) version += static_cast<std::uint64_t>(cell.count());
  }
  return 2 * version + 1;
}

}  // namespace

std::string timeline_header(const report::ReportSpec& spec) {
  const StepFormat format = report::format_of(spec);
  disk::TimelineHeader header;
  header.set_events(format.events);
  header.mutable_keys()->Add(format.keys.begin(), format.keys.end());
  header.mutable_measures()->Add(format.measures.begin(), format.measures.end());
  header.mutable_histograms()->Add(format.histograms.begin(), format.histograms.end());
  header.set_step(spec.retention.step.count());
  header.set_length(spec.retention.length.count());
  return header.SerializeAsString();
}

std::optional<int> suitability(const std::string& header, const report::ReportSpec& spec) {
  const auto parsed = parse_header(header);
  const auto converter = parsed ? StepConverter::between(format_in(*parsed), spec) : std::nullopt;
  if (!converter) return std::nullopt;
  const auto [measures, histograms] = converter->lacking();
  const bool has_same_keys = std::cmp_equal(parsed->keys_size(), spec.keys.size());
  const bool has_same_step = parsed->step() == spec.retention.step.count();
  return (has_same_step ? 1 : 0) + (has_same_keys ? 2 : 0) -
         4 * static_cast<int>(measures.count() + histograms.count());
}

bool stage_timeline(const report::Snapshot& snapshot, Series& series) {
  const std::vector<const report::Step*> steps = report::all_steps(snapshot);
  std::vector<Item> items;
  for (const report::Step* step : steps) {
    // A step that was inherited from longer ones may reach into the next.
    if (!items.empty()) items.back().to = std::min(items.back().to, step->time);
    items.push_back({step->time, step->time + step->length, version_of(*step), step->coarse ? 1U : 0U});
  }
  return series.stage(items, [&](std::size_t item, KeyNumbers& numbers, disk::Record& record) {
    encode_step(report::portable(snapshot, *steps[item]), numbers, record);
  });
}

void restore_timeline(Series& series, const report::ReportRef& timeline, report::Builder& builder) {
  series.restore([&](const FileContent& file, std::span<const std::size_t> indexes) -> Outcome<bool> {
    const auto header = parse_header(file.header);
    if (!header) return std::unexpected("its header makes no sense");
    const StepFormat format = format_in(*header);
    const auto converter = StepConverter::between(format, timeline->spec);
    if (!converter) return true;
    StepDecoder decoder(format);
    if (!decoder.read_keys(file)) return std::unexpected("its keys make no sense");
    while (!indexes.empty()) {
      std::vector<PortableStep> steps;
      for (std::size_t rows = 0; rows < report::Builder::kInheritedRowsMax && !indexes.empty();
           indexes = indexes.subspan(1)) {
        if (!decoder.decode(file.records[indexes.front()], steps.emplace_back()))
          return std::unexpected("a step makes no sense");
        converter->convert(steps.back());
        rows += steps.back().rows.size() + 1;
      }
      if (!builder.inherit(timeline, steps)) return false;
    }
    return true;
  });
}

}  // namespace pinbad::history
