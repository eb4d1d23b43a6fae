#include "libconsistency/bounds/examination.hpp"

#include "libconsistency/bounds/derivation.hpp"

namespace consistency {
namespace {

/// Calls `visit(derivation, s, i, bound)` for each element i of the tensor of each spot s, then
/// `finish(derivation, places)` with the places of the spots that this derivation covers.
template <class Visit, class Finish>
void derive(const BoundInputs& basis, std::span<const ElementRef> spots, Visit visit,
            Finish finish) {
  for (const Phase phase : basis.program->phases()) {
    std::vector<std::size_t> places;
    std::vector<TensorId> targets;
    for (std::size_t s = 0; s < spots.size(); ++s) {
      if (basis.program->defining(spots[s].phase) != phase) continue;
      places.push_back(s);
      targets.push_back(spots[s].tensor);
    }
    Derivation derivation(basis, phase);
    derivation.quickly(targets, [&](TensorId id, Index i, const Bound& bound) {
      for (const std::size_t s : places) {
        if (spots[s].tensor == id) visit(derivation, s, i, bound);
      }
    });
    finish(derivation, places);
  }
}

SharedTensor initial_gradient(const BoundInputs& basis, TensorId tensor) {
  for (const GradientSlot& slot : basis.program->producer(tensor).input_grads) {
    if (slot.tensor == tensor && slot.initial != no_tensor) return basis.given[slot.initial];
  }
  return nullptr;
}

}  // namespace

std::vector<ElementDetail> examine(const BoundInputs& basis, std::span<const ElementRef> spots) {
  const std::vector<DType> dtypes = storage_dtypes(*basis.program, basis.precision);
  std::vector<ElementDetail> found;
  for (const ElementRef& spot : spots) {
    const Index size = element_count(basis.program->tensors[spot.tensor].shape);
    found.push_back({{},
                     {},
                     0,
                     {},
                     reference::EstimateTable(size, dtypes[spot.tensor]),
                     initial_gradient(basis, spot.tensor)});
  }

  const auto keep = [&](Derivation& derivation, std::size_t s, Index i, const Bound& bound) {
    found[s].estimates.set(i, bound.estimate);
    if (spots[s].element == i) derivation.mark(derivation.current_slice());
  };
  derive(basis, spots, keep, [&](Derivation& derivation, const std::vector<std::size_t>& places) {
    derivation.thoroughly([&](const auto& seen, const reference::Tracker& tracker) {
      for (const std::size_t s : places) {
        if (spots[s].tensor != seen.tensor || spots[s].element != seen.index) continue;
        found[s].bound = derivation.bound_of(seen);
        found[s].origin = seen.number.origin();
        found[s].step = tracker.step;
        found[s].ambiguity = tracker.recall(found[s].bound.estimate.alternatives.ambiguity);
      }
    });
  });
  return found;
}

ElementDetail examine(const BoundInputs& basis, const ElementRef& spot) {
  return std::move(examine(basis, {&spot, 1}).front());
}

std::vector<reference::Estimate> estimate(const BoundInputs& basis,
                                          std::span<const ElementRef> spots) {
  std::vector<reference::Estimate> found(spots.size());
  const auto keep = [&](Derivation& /*derivation*/, std::size_t s, Index i, const Bound& bound) {
    if (spots[s].element == i) found[s] = bound.estimate;
  };
  derive(basis, spots, keep, [](const auto&... /*nothing more*/) {});
  return found;
}

}  // namespace consistency
