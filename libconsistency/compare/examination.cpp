#include "libconsistency/compare/examination.hpp"

#include "libconsistency/compare/derivation.hpp"

namespace consistency {

Examination examine(const Basis& basis, TensorId tensor, Index element) {
  Derivation derivation(basis);
  const Index size = element_count(basis.program->tensors[tensor].shape);
  Examination found{{}, {}, 0, {}, reference::EstimateTable(size, derivation.dtype(tensor)), {}};
  for (const GradientSlot& slot : basis.program->producer(tensor).input_grads) {
    if (slot.tensor == tensor && slot.initial != no_tensor) found.initial = basis.given[slot.initial];
  }

  derivation.quickly({tensor}, [&](TensorId id, Index i, const Bound& bound) {
    if (id == tensor) found.estimates.set(i, bound.estimate);
    return id == tensor && i == element;
  });
  derivation.thoroughly([&](const auto& seen, const Bound& bound, const reference::Tracker& tracker) {
    if (seen.tensor != tensor || seen.index != element) return;
    found.bound = bound;
    found.lineage = seen.number.lineage();
    found.step = tracker.step;
    found.doubt = tracker.recall(bound.estimate.swing.doubt);
  });
  return found;
}

}  // namespace consistency
