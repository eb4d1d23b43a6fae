#include "libconsistency/compare/examination.hpp"

#include "libconsistency/compare/derivation.hpp"

namespace consistency {
namespace {

std::vector<TensorId> tensors_of(std::span<const Spot> spots) {
  std::vector<TensorId> ids(spots.size());
  std::ranges::transform(spots, ids.begin(), &Spot::tensor);
  return ids;
}

SharedTensor initial_gradient(const Basis& basis, TensorId tensor) {
  for (const GradientSlot& slot : basis.program->producer(tensor).input_grads) {
    if (slot.tensor == tensor && slot.initial != no_tensor) return basis.given[slot.initial];
  }
  return nullptr;
}

}  // namespace

std::vector<Examination> examine(const Basis& basis, std::span<const Spot> spots) {
  Derivation derivation(basis);
  std::vector<Examination> found;
  for (const Spot& spot : spots) {
    const Index size = element_count(basis.program->tensors[spot.tensor].shape);
    found.push_back({{},
                     {},
                     0,
                     {},
                     reference::EstimateTable(size, derivation.dtype(spot.tensor)),
                     initial_gradient(basis, spot.tensor)});
  }

  derivation.quickly(tensors_of(spots), [&](TensorId id, Index i, const Bound& bound) {
    bool is_spot = false;
    for (std::size_t s = 0; s < spots.size(); ++s) {
      if (spots[s].tensor != id) continue;
      found[s].estimates.set(i, bound.estimate);
      is_spot |= spots[s].element == i;
    }
    return is_spot;
  });
  derivation.thoroughly([&](const auto& seen, const reference::Tracker& tracker) {
    for (std::size_t s = 0; s < spots.size(); ++s) {
      if (spots[s].tensor != seen.tensor || spots[s].element != seen.index) continue;
      found[s].bound = derivation.bound_of(seen);
      found[s].lineage = seen.number.lineage();
      found[s].step = tracker.step;
      found[s].doubt = tracker.recall(found[s].bound.estimate.swing.doubt);
    }
  });
  return found;
}

Examination examine(const Basis& basis, const Spot& spot) {
  return std::move(examine(basis, {&spot, 1}).front());
}

std::vector<reference::Estimate> estimate(const Basis& basis, std::span<const Spot> spots) {
  std::vector<reference::Estimate> found(spots.size());
  Derivation(basis).quickly(tensors_of(spots), [&](TensorId id, Index i, const Bound& bound) {
    for (std::size_t s = 0; s < spots.size(); ++s) {
      if (spots[s].tensor == id && spots[s].element == i) found[s] = bound.estimate;
    }
    return false;
  });
  return found;
}

}  // namespace consistency
