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

/// For each spot where two contexts exceed its allowance: whether both are right, and why they
/// differ.
std::vector<Explanation> explain_pair(const Side& a, const Side& b, std::span<const Spot> spots,
                                      std::span<const Allowance> allowances);

/// For a context outside its derived bound. `examination` is of the spot, on the basis that it
/// failed.
Explanation explain_defect(const Side& side, const Spot& spot, const Examination& examination);

Explanation explain_breach(const Program& program, int context, const Breach& breach);

}  // namespace consistency
