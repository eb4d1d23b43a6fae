#pragma once

#include "libconsistency/bounds/context_result.hpp"

namespace consistency {

/// Each element that ties for a maximum may get any share of its gradient. So the bounds of single
/// elements would pass a kernel that gives all of it to each, or to none. This checks the totals.
void judge_ties(const ContextRun& run, ContextResult& result);

}  // namespace consistency
