#pragma once

#include <expected>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace pinbad::history {

// An error names the file and the cause.
template <typename T = void>
using Outcome = std::expected<T, std::string>;

// All that history does to its directory, so that tests can make each step fail. Not thread-safe.
class Disk {
 public:
  virtual ~Disk() = default;

  [[nodiscard]] virtual Outcome<std::vector<std::string>> list() = 0;
  [[nodiscard]] virtual Outcome<std::string> read(const std::string& name) = 0;

  // Adds to a file of `size` bytes, or makes one that must not exist if that is 0. On success the bytes will outlast a
  // power cut. On failure it tries to take them back.
  [[nodiscard]] virtual Outcome<> append(const std::string& name, std::size_t size, std::string_view bytes) = 0;

  // On success the file is gone, and stays so after a power cut.
  [[nodiscard]] virtual Outcome<> remove(const std::string& name) = 0;

  // Moves a file to where list() does not see it and nothing overwrites it, and returns that path.
  [[nodiscard]] virtual Outcome<std::string> set_aside(const std::string& name) = 0;
};

// The directory is made when it is first written to.
[[nodiscard]] std::unique_ptr<Disk> open_disk(std::filesystem::path directory);

}  // namespace pinbad::history
