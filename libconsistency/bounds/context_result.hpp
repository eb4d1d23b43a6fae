#pragma once

#include <array>
#include <map>

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/bounds/sample.hpp"
#include "libconsistency/bounds/solver.hpp"

namespace consistency {

/// What one context computed from one set of inputs, in both passes. A RunGroup starts it, and the
/// Checker fills it by running the context.
struct ContextRun {
  int context;
  BoundInputs inputs;  ///< Its `given` holds the sources alone.
  std::array<PassOutput, 2> passes = {};
  Sampling sampling = {};

  PassOutput& pass(Phase phase) { return passes.at(static_cast<std::size_t>(phase)); }
  const PassOutput& pass(Phase phase) const { return passes.at(static_cast<std::size_t>(phase)); }
  /// Null where the context does not give that tensor.
  const SharedTensor& tensor(Phase phase, TensorId id) const {
    static const SharedTensor none;
    return id < std::ssize(pass(phase).tensors) ? pass(phase).tensors[id] : none;
  }
  /// Whether `phase` is the pass that says what was compared of this tensor: training, if it gave
  /// it.
  bool is_main_pass(Phase phase, TensorId id) const {
    return phase == Phase::train || !tensor(Phase::train, id);
  }
  /// With the intermediates that it shows, so that each node is judged on what it really got.
  BoundInputs inputs_by_node() const;
};

/// How a ContextRun stands to its derived bounds, with the solvers that can say more about it.
struct ContextResult {
  /// Each result and gradient, given only the sources.
  std::map<std::pair<Phase, TensorId>, TensorResult> overall;
  /// Each tensor of the training pass, given the intermediates before it. Empty where there are
  /// none, or the context hides them.
  std::map<TensorId, TensorResult> by_node;
  /// Each is null where its results were not derived.
  std::shared_ptr<Solver> overall_solver, node_solver;

  /// The first tensor, of `id` and those that lead to it, that is wrong on its node's own inputs.
  TensorId first_wrong(const ContextRun& run, Phase phase, TensorId id) const;
  bool is_wrong(const ContextRun& run, Phase phase, TensorId id) const;
};

/// Runs with the same precision and inputs share one solver.
std::vector<ContextResult> judge(std::span<const ContextRun> runs);

/// Each element that ties for a maximum may get any share of its gradient. So the bounds of single
/// elements would pass a kernel that gives all of it to each, or to none. This checks the totals.
void judge_ties(const ContextRun& run, ContextResult& result);

/// For each node that quantises, how far the values that its codes stand for lie from those that it
/// was given: the relative L2 error of a sample. It is the definition's, and no kernel's.
std::map<const Step*, double> quantization_losses(const BoundInputs& inputs);

/// For a run that passed: the default freedoms without which it would not have. It looks at the
/// elements with the largest errors, so it can overlook one.
Freedoms freedoms_needed(const ContextRun& run, const ContextResult& result);

}  // namespace consistency
