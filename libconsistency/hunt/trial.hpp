#pragma once

#include <map>

#include "libconsistency/core/layout.hpp"
#include "libconsistency/random/special_values.hpp"

namespace consistency::hunt {

enum class Kind { shapes, layouts, values, state, invariance };

inline const Names kind_names{"shapes", "layouts", "values", "state", "invariance"};

inline const std::string& name_of(Kind kind) {
  return kind_names.at(static_cast<std::size_t>(kind));
}

/// How a trial's inputs differ from the spec's, apart from their sizes.
struct Changes {
  std::map<std::string, Layout> layouts = {};
  std::map<std::string, Special> specials = {};
  bool has_edges = false;
  bool has_dirty_buffers = false;

  auto operator<=>(const Changes&) const = default;
};

/// One run of a hunt. `BaseCase::source_of` makes a spec of it.
struct Trial {
  Shape sizes;  ///< One for each dimension.
  Seed seed = 0;
  Changes changes = {};

  auto operator<=>(const Trial&) const = default;

  Trial with_size(std::size_t dimension, Index size) const {
    Trial other = *this;
    other.sizes[dimension] = size;
    return other;
  }
};

/// "data is transposed", "data has a NaN": one for each change.
Names clauses_of(const Changes& changes, Seed seed);

/// What a layout makes of a tensor: "transposed", "channels-last".
std::string adjective_of(Layout layout);

/// The first of the specials that tend to show the same bug.
Special family_of(Special special);

/// "65,537"
std::string size_text(Index size);

}  // namespace consistency::hunt
