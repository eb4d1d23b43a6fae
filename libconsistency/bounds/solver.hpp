#pragma once

#include <span>

#include "libconsistency/bounds/bound.hpp"
#include "libconsistency/bounds/bound_inputs.hpp"
#include "libconsistency/compare/comparison.hpp"

namespace consistency {

/// What a context says that one tensor is.
struct Observed {
  TensorId tensor;
  const Tensor* values;
  Phase phase = Phase::train;
};

/// Elements that tie for a maximum, whose gradients are each possible but do not add up.
struct BrokenTie {
  Index elements;
  double total;
  double true_total;
};

/// A claim held against its derived bounds.
struct TensorResult {
  Comparison comparison;
  Coverage coverage;
  std::vector<bool> wrong_elements = {};  ///< Empty where none is.
  std::optional<BrokenTie> broken_tie = {};

  bool is_wrong() const { return comparison.failed > 0; }

  /// Lists one element, of `size`, as wrong.
  void suspect(Index element, Index size) {
    wrong_elements.resize(size);
    wrong_elements[element] = true;
  }
  bool suspects(Index element) const { return !wrong_elements.empty() && wrong_elements[element]; }
};

/// One verdict for each claim, from one evaluation of the references.
std::vector<TensorResult> judge(const BoundInputs& basis, std::span<const Observed> claims);

/// Only whether each claim of the training pass is wrong, which is much cheaper where most are.
std::vector<bool> refute(const BoundInputs& basis, std::span<const Observed> claims);

}  // namespace consistency
