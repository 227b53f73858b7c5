#include "pinbad/base/file.h"

#include <array>
#include <cerrno>
#include <fstream>

namespace pinbad {

std::expected<std::string, std::error_code> read_file(const std::filesystem::path& path, std::size_t bytes_max) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  for (std::array<char, 4096> buffer{}; file.read(buffer.data(), buffer.size()).gcount() > 0;) {
    content.append(buffer.data(), static_cast<std::size_t>(file.gcount()));
    if (content.size() > bytes_max) return std::unexpected(std::make_error_code(std::errc::file_too_large));
  }
  if (!file.is_open() || file.bad()) return std::unexpected(std::error_code(errno, std::generic_category()));
  return content;
}

std::vector<std::string> lines_of(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> lines;
  while (!text.empty()) {
    text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

}  // namespace pinbad
