#pragma once

#include <array>
#include <map>

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/bounds/solver.hpp"

namespace consistency {

/// What one context made of one set of inputs.
struct ContextRun {
  int context;
  BoundInputs basis;  ///< Its `given` holds the sources alone.
  std::array<PassOutput, 2> traces = {};

  PassOutput& trace(Phase phase) { return traces.at(static_cast<std::size_t>(phase)); }
  const PassOutput& trace(Phase phase) const { return traces.at(static_cast<std::size_t>(phase)); }
  /// Null where the context does not give that tensor.
  const SharedTensor& tensor(Phase phase, TensorId id) const {
    static const SharedTensor none;
    return trace(phase).tensors.empty() ? none : trace(phase).tensors[id];
  }

  /// The basis on which each node is judged by the inputs that it really got.
  BoundInputs node_basis() const;
};

/// An outcome held against its derived bounds.
struct ContextResult {
  /// Each result and gradient, given only the sources.
  std::map<std::pair<Phase, TensorId>, TensorResult> overall;
  /// Each tensor of the training pass, given the intermediates before it. Empty where there are
  /// none, or the context hides them.
  std::map<TensorId, TensorResult> by_node;

  /// The first tensor, of `id` and those that lead to it, that is wrong on its node's own inputs.
  TensorId first_wrong(const ContextRun& outcome, Phase phase, TensorId id) const;
  bool is_wrong(const ContextRun& outcome, Phase phase, TensorId id) const;
};

/// Outcomes with the same precision and inputs share one evaluation of the references.
std::vector<ContextResult> judge(std::span<const ContextRun> outcomes);

}  // namespace consistency
