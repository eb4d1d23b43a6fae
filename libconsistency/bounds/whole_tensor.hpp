#pragma once

#include "libconsistency/bounds/solver.hpp"

namespace consistency {

/// The solver's last step, for tensors whose single elements have bounds too wide to say much. It
/// simulates correct kernels, and holds the size and the slope of each tensor's error, over its
/// `elements`, against theirs. It sets `whole` in each result, unless the program cannot be
/// simulated, and marks the tensors that fail as wrong. docs/bounds.md has the method.
void test_as_wholes(const BoundInputs& inputs, const std::vector<DType>& dtypes, Phase phase,
                    std::span<const OpenTensor> tensors);

}  // namespace consistency
