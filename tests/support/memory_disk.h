#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "pinbad/history/disk.h"

namespace pinbad::test {

using Files = std::map<std::string, std::string>;

// What a MemoryDisk holds. It outlives the daemons of a test.
struct DiskState {
  Files files;
  Files set_aside;

  // Is asked before each change, with the file and what is added to it. False makes the change fail.
  std::function<bool(const std::string&, std::string_view)> allow = [](auto&&...) { return true; };

  [[nodiscard]] std::size_t bytes(std::string_view prefix = "") const {
    std::size_t sum = 0;
    for (const auto& [name, content] : files) sum += name.starts_with(prefix) ? content.size() : 0;
    return sum;
  }
};

class MemoryDisk final : public history::Disk {
 public:
  explicit MemoryDisk(DiskState& state) : state_(state) {}

  history::Outcome<std::vector<std::string>> list() override {
    std::vector<std::string> names;
    for (const auto& [name, content] : state_.files) names.push_back(name);
    return names;
  }

  history::Outcome<std::string> read(const std::string& name) override { return state_.files.at(name); }

  history::Outcome<> append(const std::string& name, std::size_t size, std::string_view bytes) override {
    const auto found = state_.files.find(name);
    if (found == state_.files.end() ? size != 0 : size == 0 || found->second.size() != size) {
      return std::unexpected(name + " is not as it was left");
    }
    if (!state_.allow(name, bytes)) return std::unexpected("No space left");
    state_.files[name] += bytes;
    return {};
  }

  history::Outcome<> remove(const std::string& name) override {
    if (!state_.allow(name, "")) return std::unexpected("Read-only");
    state_.files.erase(name);
    return {};
  }

  history::Outcome<std::string> set_aside(const std::string& name) override {
    if (!state_.allow(name, "")) return std::unexpected("Read-only");
    state_.set_aside.insert(state_.files.extract(name));
    return "set-aside/" + name;
  }

 private:
  DiskState& state_;
};

}  // namespace pinbad::test
