#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/config/credentials.h"
#include "daemon/failure.h"
#include "daemon/memory_files.h"
#include "pinbad/base/text.h"

namespace {

using namespace pinbad::daemon;

void load(const std::vector<std::string>& arguments, const Environment& environment, const Files& files) {
  Settings settings;
  try {
    settings = load_config(arguments, environment, files).settings;
    std::ignore = account_options(settings, environment, files);
  } catch (const Failure&) {
    return;
  }
  // What loads must also show, and reload.
  std::ignore = variables_of(settings);
  Settings current;
  std::ignore = adopt_reloadable(current, settings);
}

}  // namespace

// Reads the input as an option file, and its lines as flags and as the environment.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  const MemoryFiles files({{"/my.cnf", text}, {"/conf.d/a.cnf", "[mysqld]\npinba_port=1"}, {"/password", "secret"}});
  load({"--defaults-file=/my.cnf"}, {}, files);

  std::vector<std::string> arguments;
  Environment environment;
  for (const std::string_view line : pinbad::split(text, '\n')) {
    arguments.emplace_back(line);
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos) environment.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  load(arguments, environment, files);
  return 0;
}
