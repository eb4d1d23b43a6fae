#pragma once

#include "libconsistency/compare/examination.hpp"
#include "libconsistency/compare/judgement.hpp"
#include "libconsistency/explain/explanation.hpp"

namespace consistency {

/// One side of a failed comparison.
struct Side {
  const Outcome& outcome;
  const Judgement& judgement;
};

/// The element at which a comparison failed worst.
struct Spot {
  Phase phase;
  TensorId tensor;
  Index element;
};

/// Says whether two contexts that exceed a fixed tolerance are both right, and why they differ.
Explanation explain_pair(const Side& a, const Side& b, const Spot& spot, const Allowance& allowance);

/// For a context outside its derived bound. `examination` is of the spot, on the basis that it failed.
Explanation explain_defect(const Side& side, const Spot& spot, const Examination& examination);

Explanation explain_breach(const Program& program, int context, const Breach& breach);

}  // namespace consistency
