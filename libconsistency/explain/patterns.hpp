#pragma once

#include "libconsistency/bounds/examination.hpp"
#include "libconsistency/bounds/solver.hpp"

namespace consistency {

struct Pattern {
  std::string name;  ///< For scripts.
  std::string text;  ///< A clause: "only the last 3 columns are wrong".
};

/// Where in a tensor the wrong elements lie, if chance is unlikely to have put them there.
std::optional<Pattern> place_pattern(const std::vector<bool>& wrong, const Shape& shape);

/// The simplest fault that would account for a wrong claim's values, if one does.
std::optional<Pattern> value_pattern(const BoundInputs& basis, const Observed& claim,
                                     const TensorResult& verdict, const ElementDetail& examination);

}  // namespace consistency
