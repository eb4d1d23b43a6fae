#pragma once

#include <functional>

#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// One combination of the values in a spec's "matrix": a copy of the spec with those values filled
/// in, and the "matrix" key removed.
struct Cell {
  struct Setting {
    const Json* axis;
    const Json* value;
    std::vector<std::size_t> route;  ///< The value's index at each level of `spec`.
  };

  Json spec;
  std::vector<Setting> settings = {};

  /// "attrs.centered=true, attrs.steps=2", spelt as in `spec`. Empty without a matrix.
  std::string label() const;
};

/// Calls `visit` with each cell, the last key varying fastest. A spec without a matrix has one.
void for_each_cell(Json root, const std::function<void(Cell)>& visit);

}  // namespace consistency::spec
