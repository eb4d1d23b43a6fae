#pragma once

#include "libconsistency/bounds/derivation.hpp"
#include "libconsistency/bounds/docket.hpp"

namespace consistency {

/// Acquits and counts the elements that are plainly right. The others are listed in their verdicts
/// as wrong for now, and their slices are marked in `next`. Returns false, and changes nothing,
/// where a screen does not suit.
bool screen(const BoundInputs& basis, const Docket& docket, std::span<TensorResult> verdicts,
            Derivation& next);

}  // namespace consistency
