#pragma once

#include <map>
#include <string>
#include <utility>

#include "daemon/config/files.h"

namespace pinbad::daemon {

// Files by path. A directory exists if a file is in it.
class MemoryFiles final : public Files {
 public:
  using Contents = std::map<std::filesystem::path, std::string>;

  explicit MemoryFiles(Contents contents = {}) : contents_(std::move(contents)) {}

  [[nodiscard]] std::expected<std::string, std::error_code> read(const std::filesystem::path& file) const override {
    const auto found = contents_.find(file);
    if (found == contents_.end()) return missing();
    return found->second;
  }

  [[nodiscard]] std::expected<std::vector<std::filesystem::path>, std::error_code> list(
      const std::filesystem::path& directory) const override {
    std::vector<std::filesystem::path> paths;
    for (const auto& [path, content] : contents_) {
      if (path.parent_path() / "" == directory / "") paths.push_back(path);
    }
    if (paths.empty()) return missing();
    return paths;
  }

 private:
  static std::unexpected<std::error_code> missing() {
    return std::unexpected(std::make_error_code(std::errc::no_such_file_or_directory));
  }

  Contents contents_;
};

}  // namespace pinbad::daemon
