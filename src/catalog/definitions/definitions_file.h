#pragma once

#include <expected>
#include <filesystem>
#include <string>
#include <string_view>

#include "pinbad/base/descriptor.h"

namespace pinbad::catalog {

// The stored form of table definitions: a line with the format's version, SQL statements, and a line with a checksum.
// Both lines are SQL comments, so the whole is also a script for the mysql client.
[[nodiscard]] std::string seal_definitions(std::string_view statements);

// Whether `text` is whole and of a format that this release knows; if not, the reason.
[[nodiscard]] std::expected<void, std::string> check_definitions(std::string_view text);

// The definitions in a data directory. The directory is locked while this lives. Not thread-safe.
class DefinitionsFile {
 public:
  // Makes the directory if need be. Errors name the path and the cause.
  [[nodiscard]] static std::expected<DefinitionsFile, std::string> open(const std::filesystem::path& directory);

  [[nodiscard]] std::string path() const;

  // The checked text; empty if there is no file yet.
  [[nodiscard]] std::expected<std::string, std::string> load() const;

  // On success the new file is on disk. On failure, and at any moment before, the old one is whole.
  [[nodiscard]] std::expected<void, std::string> save(std::string_view statements) const;

 private:
  DefinitionsFile(std::filesystem::path path, Descriptor directory)
      : directory_path_(std::move(path)), directory_(std::move(directory)) {}

  std::filesystem::path directory_path_;
  Descriptor directory_;
};

}  // namespace pinbad::catalog
