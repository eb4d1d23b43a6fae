#pragma once

#include "libconsistency/bounds/context_result.hpp"

namespace consistency {

/// Each element that ties for a maximum may get any share of its gradient, so no bound on one
/// element sees a kernel that gives all of it to each, or to none. This checks their totals, and
/// amends the verdicts.
void judge_ties(const ContextRun& outcome, ContextResult& judgement);

}  // namespace consistency
