#pragma once

#include "libconsistency/bounds/solver.hpp"

namespace consistency {

/// The claims that follow one pass's definition.
struct Docket {
  std::span<const Observed> claims;
  Phase phase;
  std::vector<std::vector<std::size_t>> on;  ///< Places in `claims`, by tensor.
  std::vector<TensorId> targets;

  Docket(const Program& program, std::span<const Observed> all, Phase pass)
      : claims(all), phase(pass), on(program.tensors.size()) {
    for (std::size_t c = 0; c < claims.size(); ++c) {
      if (program.defining(claims[c].phase) != phase) continue;
      on[claims[c].tensor].push_back(c);
      targets.push_back(claims[c].tensor);
    }
  }
};

}  // namespace consistency
