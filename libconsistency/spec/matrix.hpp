#pragma once

#include <functional>

#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// A spec as one cell of its `matrix` makes it, without that key.
struct Cell {
  struct Setting {
    const Json* axis;
    const Json* value;
    std::vector<std::size_t> route;  ///< To the value in `spec`: its place at each level.
  };

  Json spec;
  std::vector<Setting> settings = {};

  /// "attrs.centered=true, attrs.steps=2", spelt as `spec` now is. Empty without a matrix.
  std::string label() const;
};

/// Calls `visit` with each cell, the last key varying fastest. A spec without a matrix has one.
void for_each_cell(Json root, const std::function<void(Cell)>& visit);

}  // namespace consistency::spec
