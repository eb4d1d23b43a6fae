#pragma once

#include <string>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/random/distribution.hpp"

namespace consistency {

/// The coordinate values that put a sample exactly on a pixel edge: `origin` plus a whole number of
/// steps. Element i uses `steps[i % size]`. A step of 0 means that the element is not a coordinate.
struct Lattice {
  std::vector<double> steps = {};
  double origin = 0;
  /// For data that is to be quantised: the block that an element shares its scale with.
  std::function<Index(Index)> block_of = nullptr;
};

/// What `--edges` needs to know about one input.
struct EdgeTarget {
  std::string name;
  Lattice lattice;      ///< Has no steps unless the input holds coordinates.
  bool is_first_input;  ///< Gets edge cases on every seed. Other inputs get them on half.
  FloatFormat format;   ///< The format whose limits the edge cases aim at.
};

/// What turns an ordinary draw of `distribution` into edge cases: ties, huge values, subnormals and
/// so on. docs/spec.md lists the kinds. What a seed gives never changes between releases. Null
/// where the values are to stay as they are. `target` must outlive it.
ValueEdit edge_cases(const Distribution& distribution, const EdgeTarget& target, Seed seed);

}  // namespace consistency
