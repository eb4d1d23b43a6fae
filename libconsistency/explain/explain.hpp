#pragma once

#include "libconsistency/bounds/context_result.hpp"
#include "libconsistency/explain/explanation.hpp"

namespace consistency {

/// One context's run, together with the result of judging it against its derived bounds.
struct JudgedRun {
  const ContextRun& run;
  const ContextResult& result;

  bool is_wrong(Phase phase, TensorId id) const { return result.is_wrong(run, phase, id); }
};

/// For each element at which two contexts exceed their allowance: whether both are right, and why
/// they differ.
std::vector<Explanation> explain_pair(const JudgedRun& a, const JudgedRun& b,
                                      std::span<const ElementRef> elements,
                                      std::span<const Allowance> allowances);

/// Explains an element that is outside its derived bound. `detail` holds that bound.
Explanation explain_defect(const JudgedRun& side, const ElementRef& at,
                           const ElementDetail& detail);

Explanation explain_breach(const Program& program, int context, const Breach& breach);

}  // namespace consistency
