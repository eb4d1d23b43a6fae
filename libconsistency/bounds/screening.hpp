#pragma once

#include "libconsistency/bounds/solver.hpp"

namespace consistency {

/// Whether any node does. The true values then need a long double.
bool computes_in_f64(const BoundInputs& inputs);

/// Whether every node computes in the screen's own type, f32 or f64. Otherwise the screen gives
/// only sums their narrower roundings. It then suspects more elements, and is kept for large
/// tensors.
bool has_close_screen(const BoundInputs& inputs);

Selection selection_of(std::span<const OpenTensor> tensors);

/// The solver's first pass. It accepts the elements that are plainly right, counts them in their
/// results, and leaves the others open. Gives the freedoms that it consulted, or nothing where no
/// screen suits, and then it has changed nothing.
std::optional<Freedoms> screen(const BoundInputs& inputs, const std::vector<DType>& dtypes,
                               Phase phase, std::span<OpenTensor> tensors);

/// Sets each of a tensor's `elements` in `table` to the screen's estimate. Gives those that it is
/// unsure of, whose entries mean nothing.
ElementSet screen_estimates(const BoundInputs& inputs, const std::vector<DType>& dtypes,
                            Phase phase, TensorId tensor, const ElementSet& elements,
                            reference::EstimateTable& table);

}  // namespace consistency
