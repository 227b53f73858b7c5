#pragma once

#include <cstddef>

#include "pinbad/base/hash.h"
#include "pinbad/incident/key.h"

namespace pinbad::incident {

// These two let a table of Keys be searched with a KeyView.
struct KeyHash {
  using is_transparent = void;

  template <typename Text>
  [[nodiscard]] std::size_t operator()(const BasicKey<Text>& key) const {
    return TextHash()(key.value) +
           (key.name.empty() ? static_cast<std::size_t>(key.dimension) : 3 * TextHash()(key.name));
  }
};

struct KeyEqual {
  using is_transparent = void;

  [[nodiscard]] bool operator()(const auto& a, const auto& b) const {
    return a.dimension == b.dimension && a.value == b.value && a.name == b.name;
  }
};

// What a key takes outside itself.
[[nodiscard]] inline std::size_t text_bytes(const auto& key) { return key.name.size() + key.value.size(); }

}  // namespace pinbad::incident
