#pragma once

#include <array>
#include <map>

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/compare/verdict.hpp"

namespace consistency {

/// What one context made of one set of inputs.
struct Outcome {
  int context;
  Basis basis;  ///< Its `given` holds the sources alone.
  std::array<Trace, 2> traces = {};

  Trace& trace(Phase phase) { return traces.at(static_cast<std::size_t>(phase)); }
  const Trace& trace(Phase phase) const { return traces.at(static_cast<std::size_t>(phase)); }
  /// Null where the context does not give that tensor.
  const SharedTensor& tensor(Phase phase, TensorId id) const {
    static const SharedTensor none;
    return trace(phase).tensors.empty() ? none : trace(phase).tensors[id];
  }

  /// The basis on which each node is judged by the inputs that it really got.
  Basis node_basis() const;
};

/// An outcome held against its derived bounds.
struct Judgement {
  /// Each result and gradient, given only the sources.
  std::map<std::pair<Phase, TensorId>, Verdict> overall;
  /// Each tensor of the training pass, given the intermediates before it. Empty where there are
  /// none, or the context hides them.
  std::map<TensorId, Verdict> by_node;

  /// The first tensor, of `id` and those that lead to it, that is wrong on its node's own inputs.
  TensorId first_wrong(const Outcome& outcome, Phase phase, TensorId id) const;
  bool is_wrong(const Outcome& outcome, Phase phase, TensorId id) const;
};

/// Outcomes with the same precision and inputs share one evaluation of the references.
std::vector<Judgement> judge(std::span<const Outcome> outcomes);

}  // namespace consistency
