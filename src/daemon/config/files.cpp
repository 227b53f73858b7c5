#include "daemon/config/files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string_view>

#include <fmt/core.h>

#include "daemon/failure.h"

namespace pinbad::daemon {
namespace {

constexpr std::size_t kFileBytesMax = std::size_t{1} << 20U;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

std::unexpected<std::error_code> last_error() {
  return std::unexpected(std::error_code(errno, std::generic_category()));
}

}  // namespace

std::vector<std::string> Files::lines(const std::filesystem::path& file) const {
  const auto content = read(file);
  if (!content) throw Failure(fmt::format("cannot read {}: {}", file.string(), content.error().message()));
  std::string_view text = *content;
  if (text.contains('\0')) throw Failure(fmt::format("{} is binary or UTF-16; save it as UTF-8", file.string()));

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

std::expected<std::string, std::error_code> DiskFiles::read(const std::filesystem::path& file) const {
  const std::unique_ptr<std::FILE, Close> stream(std::fopen(file.c_str(), "re"));
  if (!stream) return last_error();
  std::string content;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), stream.get())) {
    content.append(buffer.data(), count);
    if (content.size() > kFileBytesMax) return std::unexpected(std::make_error_code(std::errc::file_too_large));
  }
  if (std::ferror(stream.get()) != 0) return last_error();
  return content;
}

std::expected<std::vector<std::filesystem::path>, std::error_code> DiskFiles::list(
    const std::filesystem::path& directory) const {
  std::error_code error;
  const std::filesystem::directory_iterator entries(directory, error);
  if (error) return std::unexpected(error);
  std::vector<std::filesystem::path> paths(begin(entries), end(entries));
  std::ranges::sort(paths);
  return paths;
}

}  // namespace pinbad::daemon
