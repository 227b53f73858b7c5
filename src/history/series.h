#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "history/file_format.h"
#include "pinbad/base/clock.h"
#include "pinbad/history/disk.h"

namespace pinbad::history {

// Something in memory that is to be on disk: a step, or a batch of samples.
struct Item {
  WallTime from;
  WallTime to;
  std::uint64_t version = 0;  // Changes when the content of this period does.
  std::uint32_t tier = 0;     // The items of one tier end oldest first, so they share files.
};

// The number that a file has given to each row's keys, by their hash.
using KeyNumbers = absl::flat_hash_map<std::size_t, std::uint32_t>;

// "SERIES-NUMBER.log".
struct FileName {
  std::string series;
  std::uint64_t number = 0;

  [[nodiscard]] static std::optional<FileName> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

// Mirrors a list of items, whose periods do not overlap, in files that are only appended to and removed. Invariants:
// - A record replaces every earlier one whose period overlaps its own. So whichever writes a crash lets through, the
//   records that count never overlap, and no request comes back twice.
// - A file is removed only when none of its records counts, and those that replace them are on disk.
// - The records that no longer count take at most half as much room as those that do. Past that, the emptiest files
//   have their items written again.
// - No file of an earlier run is written to, nor one on which a write has failed, nor one that has a problem.
// Not thread-safe.
class Series {
 public:
  Series(Disk& disk, std::string name) : disk_(&disk), name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }

  // At the start: scan() each file, then restore(), and then set_aside().
  void scan(std::uint64_t file, WallTime now);

  // Is given some of a file's records by their indexes, newest first. Returns whether it wants older ones too; or the
  // file's problem, if they make no sense.
  using Restore = std::function<Outcome<bool>(const FileContent&, std::span<const std::size_t>)>;
  void restore(const Restore& restore);

  // Gives up the files that have a problem, and returns a line for the log about each.
  [[nodiscard]] std::vector<std::string> set_aside();

  // That of the newest file at first. Setting another has every item written again.
  [[nodiscard]] const std::string& header() const { return header_; }
  void set_header(std::string header);

  // Encodes the items that are not on disk, without touching the disk. False if it has left some for another call,
  // after flush(). `items` are oldest first; `encode` fills in the body and the new keys of one of them.
  using Encode = std::function<void(std::size_t item, KeyNumbers&, disk::Record&)>;
  [[nodiscard]] bool stage(std::span<const Item> items, const Encode& encode);

  // Writes what is staged, adding its size to `written`, and removes the files that are no longer needed.
  [[nodiscard]] Outcome<> flush(std::uint64_t& written);

  // Removes every file.
  [[nodiscard]] Outcome<> clear();

  [[nodiscard]] std::size_t bytes() const;

 private:
  // A record that counts.
  struct Stored {
    WallTime from;
    WallTime to;
    std::optional<std::uint64_t> version;  // Nothing if it is to be written again.
    std::uint64_t round;
    std::uint64_t file;
    std::size_t weight;     // Its size, without the keys that later records share.
    std::size_t index = 0;  // In a file that was scanned.
  };

  struct File {
    std::size_t bytes = 0;
    std::size_t weight = 0;  // Of all its records.
    std::string problem;
  };

  // The file to which a tier's items go.
  struct Tail {
    std::uint64_t file = 0;
    std::size_t bytes = 0;  // With those that are staged.
    std::size_t bytes_max = 0;
    KeyNumbers key_numbers;
  };

  struct Staged {
    std::string bytes;
    std::vector<Stored> records;
  };

  [[nodiscard]] std::string name_of(std::uint64_t file) const { return FileName{name_, file}.text(); }
  [[nodiscard]] FileContent read(std::uint64_t file);
  void count(const Stored& record);
  void forget_file(std::uint64_t file);
  [[nodiscard]] std::map<std::uint64_t, std::size_t> weights_that_count() const;
  [[nodiscard]] std::set<std::uint64_t> files_to_empty() const;
  [[nodiscard]] std::size_t stage(const Item& item, std::size_t index, const Encode& encode);
  [[nodiscard]] Outcome<> remove_needless_files();

  Disk* disk_;
  std::string name_;
  std::string header_;
  std::uint64_t header_file_ = 0;  // Where scan() found it.
  std::uint64_t round_ = 0;
  std::uint64_t last_file_ = 0;
  std::map<std::uint64_t, File> files_;
  std::map<WallTime, Stored> stored_;  // By their end.
  std::map<std::uint32_t, Tail> tails_;
  std::map<std::uint64_t, Staged> staged_;  // By file.
};

}  // namespace pinbad::history
