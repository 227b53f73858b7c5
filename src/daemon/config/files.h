#pragma once

#include <expected>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

namespace pinbad::daemon {

// Where option and password files come from.
class Files {
 public:
  virtual ~Files() = default;
  [[nodiscard]] virtual std::expected<std::string, std::error_code> read(const std::filesystem::path& file) const = 0;
  [[nodiscard]] virtual std::expected<std::vector<std::filesystem::path>, std::error_code> list(
      const std::filesystem::path& directory) const = 0;  // Sorted.

  // The lines of a text file, whatever ends them, without a byte order mark. Throws Failure.
  [[nodiscard]] std::vector<std::string> lines(const std::filesystem::path& file) const;
};

// Refuses a file above 1 MiB, so that a wrong path cannot exhaust memory.
class DiskFiles final : public Files {
 public:
  [[nodiscard]] std::expected<std::string, std::error_code> read(const std::filesystem::path& file) const override;
  [[nodiscard]] std::expected<std::vector<std::filesystem::path>, std::error_code> list(
      const std::filesystem::path& directory) const override;
};

}  // namespace pinbad::daemon
