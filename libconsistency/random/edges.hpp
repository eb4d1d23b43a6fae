#pragma once

#include <string>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/random/distribution.hpp"

namespace consistency {

/// The values that put a sample on a pixel edge: `origin` plus a whole number of steps. Element i
/// takes `steps[i % size]`, and 0 there marks an element that is no coordinate.
struct Lattice {
  std::vector<double> steps = {};
  double origin = 0;
};

/// What `--edges` needs to know about one input.
struct EdgeTarget {
  std::string name;
  Lattice lattice;     ///< Without steps, unless it holds coordinates.
  bool leads;          ///< It takes the seed's kind of values always, and not half the time.
  FloatFormat format;  ///< In which the values are to be awkward.
};

/// An ordinary draw of `distribution`, made awkward. docs/spec.md lists the kinds. What a seed
/// gives never changes between releases.
SharedTensor push_to_edges(const SharedTensor& drawn, const Distribution& distribution,
                           const EdgeTarget& target, Seed seed);

}  // namespace consistency
