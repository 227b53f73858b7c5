#pragma once

#include <expected>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace pinbad {

// All of a file. One above `bytes_max` gives std::errc::file_too_large, so that a wrong path cannot exhaust memory.
[[nodiscard]] std::expected<std::string, std::error_code> read_file(const std::filesystem::path& path,
                                                                    std::size_t bytes_max);

// The lines of a text file as any editor saves it: whatever ends them, and without a byte order mark.
[[nodiscard]] std::vector<std::string> lines_of(std::string_view text);

}  // namespace pinbad
