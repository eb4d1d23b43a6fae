#pragma once

#include "libconsistency/bounds/context_result.hpp"
#include "libconsistency/bounds/examination.hpp"
#include "libconsistency/explain/explanation.hpp"

namespace consistency {

/// One side of a failed comparison.
struct Side {
  const ContextRun& outcome;
  const ContextResult& judgement;
};

/// For each spot where two contexts exceed its allowance: whether both are right, and why they
/// differ.
std::vector<Explanation> explain_pair(const Side& a, const Side& b,
                                      std::span<const ElementRef> spots,
                                      std::span<const Allowance> allowances);

/// For a context outside its derived bound. `examination` is of the spot, on the basis that it
/// failed.
Explanation explain_defect(const Side& side, const ElementRef& spot,
                           const ElementDetail& examination);

Explanation explain_breach(const Program& program, int context, const Breach& breach);

}  // namespace consistency
