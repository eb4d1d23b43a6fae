#pragma once

#include "libconsistency/compare/examination.hpp"
#include "libconsistency/compare/verdict.hpp"

namespace consistency {

struct Pattern {
  std::string name;  ///< For scripts.
  std::string text;  ///< A clause: "only the last 3 columns are wrong".
};

/// Where in a tensor the wrong elements lie, if chance is unlikely to have put them there.
std::optional<Pattern> place_pattern(const std::vector<bool>& wrong, const Shape& shape);

/// The simplest fault that would account for a wrong claim's values, if one does.
std::optional<Pattern> value_pattern(const Basis& basis, const Claim& claim, const Verdict& verdict,
                                     const Examination& examination);

}  // namespace consistency
