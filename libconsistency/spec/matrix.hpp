#pragma once

#include <functional>

#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// Calls `visit` with the spec as each cell of its `matrix` makes it, the last key varying fastest,
/// and with the cell's settings as text. A spec without a matrix has one cell, with no text.
void for_each_cell(const Json& root, const std::function<void(Json, const std::string&)>& visit);

}  // namespace consistency::spec
