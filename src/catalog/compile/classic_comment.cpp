#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "catalog/compile/classic_widths.h"
#include "catalog/compile/comment.h"
#include "pinbad/base/text.h"

namespace pinbad::catalog {
namespace {

using Kind = ReportColumn::Kind;
using report::Attribute;
using report::Source;

// In these tables a letter stands for a key: Hostname, serVer, sCript, sTatus, scheMa, and G for all the tags.
struct ClassicType {
  std::string_view name;
  std::string_view leading_keys;   // Their columns come first.
  std::string_view trailing_keys;  // Theirs come after the counts.
  std::string_view index_value;    // Keys, and what separates them.
  std::string_view grouped_by;
  Attribute tag = Attribute::one;
  std::size_t tag_count = 0;
};

constexpr std::size_t kAnyCount = ~std::size_t{0};
constexpr Attribute kTimerTag = Attribute::timer_tag;
constexpr Attribute kRequestTag = Attribute::request_tag;

// In the engine's order, which gives the numbers in active_reports.id.
constexpr std::size_t kFirstTypeNumber = 8;
constexpr auto kTypes = std::to_array<ClassicType>({
    {"info", "", "", "", ""},
    {"report1", "", "C", "C", "script_name"},
    {"report2", "", "V", "V", "server_name"},
    {"report3", "", "H", "H", "hostname"},
    {"report4", "", "VC", "V/C", "server_name and script_name"},
    {"report5", "", "HC", "H/C", "hostname and script_name"},
    {"report6", "", "HV", "H/V", "hostname and server_name"},
    {"report7", "", "HVC", "H:V/C", "hostname, server_name and script_name"},
    {"report8", "", "T", "T", "status"},
    {"report9", "", "CT", "T:C", "script_name and status"},
    {"report10", "", "VT", "TV", "server_name and status"},
    {"report11", "", "HT", "TH", "hostname and status"},
    {"report12", "", "HCT", "TH/C", "hostname, script_name and status"},
    {"report13", "", "M", "M", "schema"},
    {"report14", "", "CM", "M:C", "schema and script_name"},
    {"report15", "", "VM", "M:V", "schema and server_name"},
    {"report16", "", "HM", "M:H", "schema and hostname"},
    {"report17", "", "HCM", "M/H/C", "schema, hostname and script_name"},
    {"report18", "", "HTM", "T:M/H", "schema, hostname and status"},
    {"tag_info", "G", "", "G", "1 tag", kTimerTag, 1},
    {"tag2_info", "G", "", "G", "2 tags", kTimerTag, 2},
    {"tagN_info", "G", "", "G|", "N tags", kTimerTag, kAnyCount},
    {"tag_report", "CG", "", "C|G", "script_name and 1 tag", kTimerTag, 1},
    {"tag2_report", "CG", "", "C|G", "script_name and 2 tags", kTimerTag, 2},
    {"tagN_report", "CG", "", "C|G|", "script_name and N tags", kTimerTag, kAnyCount},
    {"tag_report2", "CG", "HV", "C|H|V|G", "script_name, host_name, server_name and 1 tag", kTimerTag, 1},
    {"tag2_report2", "CG", "HV", "C|H|V|G", "script_name, host_name, server_name and 2 tags", kTimerTag, 2},
    {"tagN_report2", "CG", "HV", "C|H|V|G|", "script_name, host_name, server_name and N tags", kTimerTag, kAnyCount},
    {"rtag_info", "G", "", "G", "1 request tag", kRequestTag, 1},
    {"rtag2_info", "G", "", "G", "2 request tags", kRequestTag, 2},
    {"rtagN_info", "G", "", "G|", "N request tags", kRequestTag, kAnyCount},
    {"rtag_report", "HG", "", "G", "hostname and 1 tag", kRequestTag, 1},
    {"rtag2_report", "HG", "", "G", "hostname and 2 tags", kRequestTag, 2},
    {"rtagN_report", "HG", "", "G|", "hostname and N tags", kRequestTag, kAnyCount},
});

struct RequestKey {
  char letter;
  std::string_view name;
  Attribute attribute;
  std::size_t width;
};

constexpr auto kRequestKeys = std::to_array<RequestKey>({
    {'H', "hostname", Attribute::hostname, classic_width::kHostname},
    {'V', "server_name", Attribute::server_name, classic_width::kServerName},
    {'C', "script_name", Attribute::script_name, classic_width::kScriptName},
    {'T', "status", Attribute::status, pool::kTextBytesMax},
    {'M', "schema", Attribute::schema, classic_width::kSchema},
});

class ClassicCompiler {
 public:
  ClassicCompiler(const ClassicType& type, const Options& options)
      : type_(type),
        histogram_max_seconds_(to_seconds(options.histogram_max_time)),
        bucket_count_(options.histogram_size) {
    layout_.starts_at_once = false;
    layout_.spec.retention.length = options.window;
    if (type.tag == kTimerTag) {
      layout_.spec.source = Source::timers;
      layout_.spec.sums = {Attribute::distinct_request};
    }
    layout_.description = {
        .id = std::to_string(kFirstTypeNumber + static_cast<std::size_t>(&type - kTypes.data())),
        .kind = type.tag == kTimerTag     ? "tag"
                : type.tag == kRequestTag ? "rtag"
                                          : "base",
        .type = type.grouped_by.empty() ? "info" : fmt::format("grouped by {}", type.grouped_by),
    };
  }

  ReportLayout compile(std::string_view tags, std::string_view conditions, std::string_view percentiles,
                       bool shows_buckets) && {
    read_tags(tags);
    for (const std::string_view condition : list_items(conditions, "conditions")) read_condition(condition);
    describe_flags();

    show_keys(type_.leading_keys);
    if (type_.name == "info") {
      show_info();
    } else if (type_.tag == kTimerTag) {
      show_timer_report();
    } else {
      show_request_report();
    }
    for (const std::string_view percentile : list_items(percentiles, "percentiles")) read_percentile(percentile);
    read_index_format();

    if (shows_buckets) {
      layout_.shows_buckets = true;
      layout_.spec.sums.resize(1);
      const report::Scale scale{
          .kind = report::Scale::Kind::classic, .max = histogram_max_seconds_ * kSeconds, .buckets = bucket_count_};
      layout_.spec.histograms = {time_histogram(layout_.spec.source, scale)};
    }
    return std::move(layout_);
  }

 private:
  void read_tags(std::string_view list) {
    tags_ = list_items(list, "tags");
    const std::size_t needed = type_.tag_count == kAnyCount ? 1 : type_.tag_count;
    if (tags_.size() < needed) {
      throw BadComment(fmt::format("{0} needs {1} after a colon, as in '{0}:{2}'", type_.name,
                                   needed == 1 ? "a tag name" : "two tag names",
                                   needed == 1 ? "group" : "group,server"));
    }
    tags_.resize(std::min(tags_.size(), type_.tag_count));
    for (const std::string_view tag : tags_) layout_.description.id += fmt::format("|{}", tag);
  }

  void read_condition(std::string_view condition) {
    constexpr std::string_view kTagPrefix = "tag.";
    const std::size_t equals = condition.find('=');
    if (equals == std::string_view::npos) throw BadComment(fmt::format("the condition '{}' has no '='", condition));
    const std::string_view name = condition.substr(0, equals);
    const std::string_view value = condition.substr(equals + 1);
    if (name == "min_time" || name == "max_time") {
      const auto comparison = name == "min_time" ? sql::Comparison::greater_or_equal : sql::Comparison::less_or_equal;
      if (const double seconds = parse_seconds(name, value); seconds > 0) layout_.require_time(comparison, seconds);
    } else if (name == "histogram_max_time") {
      histogram_max_seconds_ = parse_seconds(name, value);
      if (histogram_max_seconds_ < 1e-6 || histogram_max_seconds_ > 1e10) {
        throw BadComment("histogram_max_time must be from 0.000001 to 10000000000 seconds");
      }
    } else if (name.starts_with(kTagPrefix) && name != kTagPrefix) {
      layout_.require_text({kRequestTag, std::string(name.substr(kTagPrefix.size())), classic_width::kTag}, value);
    } else {
      throw BadComment(
          fmt::format("'{}' is not a condition; use min_time, max_time, tag.NAME or histogram_max_time", name));
    }
    layout_.description.id += fmt::format("|{}", condition);
  }

  void describe_flags() {
    std::string& flags = layout_.description.flags;
    const auto flag = [&](std::string_view name, bool applies) {
      if (applies) flags += fmt::format("{}{}", flags.empty() ? "" : ", ", name);
    };
    const auto filters_on = [&](Attribute attribute) {
      return std::ranges::any_of(layout_.spec.filters,
                                 [&](const auto& filter) { return filter.field.attribute == attribute; });
    };
    flag("conditional", filters_on(Attribute::request_time));
    flag("tagged", filters_on(kRequestTag));
    flag("indexed", type_.name.contains("_report"));
  }

  void read_percentile(std::string_view text) {
    const auto percent = parse_number<double>(text);
    if (!percent || *percent < 1 || *percent > 100) {
      throw BadComment(fmt::format("the percentile '{}' is not a number from 1 to 100", text));
    }
    show_percentile(percentile_name(*percent), *percent);
  }

  void read_index_format() {
    const std::string_view format = type_.index_value;
    for (std::size_t at = 0; at < format.size(); ++at) {
      const std::size_t first = key_letters_.find(format[at]);
      if (first == std::string::npos) {
        layout_.index_parts.back().after = format.substr(at, 1);
        continue;
      }
      const std::size_t last = key_letters_.rfind(format[at]);
      for (std::size_t key = first; key <= last; ++key) layout_.index_parts.push_back({key, key < last ? "|" : ""});
    }
  }

  void show_keys(std::string_view letters) {
    for (const char letter : letters) {
      if (const auto* key = std::ranges::find(kRequestKeys, letter, &RequestKey::letter); key != kRequestKeys.end()) {
        show_key(letter, {key->attribute, "", key->width}, std::string(key->name));
        continue;
      }
      for (std::size_t i = 0; i < tags_.size(); ++i) {
        show_key(letter, {type_.tag, std::string(tags_[i]), classic_width::kTag},
                 type_.tag_count == 1 ? "tag_value" : fmt::format("tag{}_value", i + 1));
      }
    }
  }

  void show_key(char letter, const report::Field& field, std::string name) {
    key_letters_ += letter;
    layout_.show_key(layout_.add_key(field, std::move(name)),
                     is_text(field.attribute) ? sql::Type::text : sql::Type::integer);
  }

  void show_percentile(std::string name, double percent) {
    layout_.show_histogram(std::move(name), Kind::percentile, time_histogram(layout_.spec.source), percent);
  }

  void show_index_value() { layout_.columns.push_back({{"index_value", sql::Type::text, 256}, Kind::index_value}); }

  void show_info() {
    layout_.show_sum("req_count", Kind::sum, Attribute::one);
    layout_.show_sum("time_total", Kind::sum, Attribute::request_time, kSeconds);
    layout_.show_sum("ru_utime_total", Kind::sum, Attribute::ru_utime, kSeconds);
    layout_.show_sum("ru_stime_total", Kind::sum, Attribute::ru_stime, kSeconds);
    layout_.columns.push_back({{"time_interval", sql::Type::integer}, Kind::interval});
    layout_.show_sum("kbytes_total", Kind::sum, Attribute::document_size, kKibibytes);
    layout_.show_sum("memory_footprint", Kind::sum, Attribute::memory_footprint, kKibibytes);
    show_percentile("req_time_median", 50);
  }

  void show_request_report() {
    const auto show_measure = [&](const std::string& name, Attribute attribute, double unit) {
      layout_.show_sum(name + "_total", Kind::sum, attribute, unit);
      layout_.show_sum(name + "_percent", Kind::percent, attribute);
      if (attribute != Attribute::memory_footprint)
        layout_.show_sum(name + "_per_sec", Kind::per_second, attribute, unit);
    };
    layout_.show_sum("req_count", Kind::sum, Attribute::one);
    layout_.show_sum("req_per_sec", Kind::per_second, Attribute::one);
    show_measure("req_time", Attribute::request_time, kSeconds);
    show_measure("ru_utime", Attribute::ru_utime, kSeconds);
    show_measure("ru_stime", Attribute::ru_stime, kSeconds);
    show_measure("traffic", Attribute::document_size, kKibibytes);
    show_keys(type_.trailing_keys);
    show_measure("memory_footprint", Attribute::memory_footprint, kKibibytes);
    show_percentile("req_time_median", 50);
    show_index_value();
  }

  void show_timer_report() {
    layout_.show_sum("req_count", Kind::sum, Attribute::distinct_request);
    layout_.show_sum("req_per_sec", Kind::per_second, Attribute::distinct_request);
    layout_.show_sum("hit_count", Kind::sum, Attribute::timer_hits);
    layout_.show_sum("hit_per_sec", Kind::per_second, Attribute::timer_hits);
    layout_.show_sum("timer_value", Kind::sum, Attribute::timer_value, kSeconds);
    show_keys(type_.trailing_keys);
    show_percentile("timer_median", 50);
    layout_.show_sum("ru_utime_value", Kind::sum, Attribute::timer_ru_utime, kSeconds);
    layout_.show_sum("ru_stime_value", Kind::sum, Attribute::timer_ru_stime, kSeconds);
    show_index_value();
  }

  const ClassicType& type_;
  double histogram_max_seconds_;
  const std::uint32_t bucket_count_;
  std::vector<std::string_view> tags_;
  std::string key_letters_;  // One for each key of the spec.
  ReportLayout layout_;
};

}  // namespace

std::optional<ReportLayout> compile_classic(std::string_view comment, const Options& options) {
  constexpr std::string_view kHistogramPrefix = "hv.";
  const bool shows_buckets = comment.starts_with(kHistogramPrefix);
  std::vector<std::string_view> parts = split(comment.substr(shows_buckets ? kHistogramPrefix.size() : 0), ':');
  const auto* type = parts.empty() ? kTypes.end() : std::ranges::find(kTypes, parts[0], &ClassicType::name);
  if (type == kTypes.end()) return std::nullopt;
  if (parts.size() == 2 && parts[1].empty()) throw BadComment("nothing follows the colon");
  if (parts.size() > 4) throw BadComment("it has more parts than TYPE:TAGS:CONDITIONS:PERCENTILES");
  parts.resize(4);
  return ClassicCompiler(*type, options).compile(parts[1], parts[2], parts[3], shows_buckets);
}

std::vector<std::string> classic_type_names() {
  std::vector<std::string> names(kTypes.size());
  std::ranges::transform(kTypes, names.begin(), &ClassicType::name);
  return names;
}

}  // namespace pinbad::catalog
