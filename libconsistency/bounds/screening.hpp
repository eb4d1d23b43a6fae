#pragma once

#include "libconsistency/bounds/solver.hpp"

namespace consistency {

Selection selection_of(std::span<const OpenTensor> tensors);

/// The solver's first pass. It accepts the elements that are plainly right, counts them in their
/// results, and leaves the others open. It changes nothing where the screen does not suit. Gives
/// the freedoms that it consulted.
Freedoms screen(const BoundInputs& inputs, const std::vector<DType>& dtypes, Phase phase,
                std::span<OpenTensor> tensors);

}  // namespace consistency
