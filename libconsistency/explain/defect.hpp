#pragma once

#include "libconsistency/bounds/examination.hpp"
#include "libconsistency/explain/explain.hpp"

namespace consistency {

/// Adds where a wrong side first goes wrong, and in what pattern. `of_spot` may be null; it saves
/// a second examination where the fault lies at the spot itself.
void describe_defect(const Side& side, const ElementRef& spot, const ElementDetail* of_spot,
                     Explanation& explanation);

}  // namespace consistency
