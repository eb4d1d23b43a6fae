#pragma once

#include <optional>
#include <span>

#include "libconsistency/compare/basis.hpp"
#include "libconsistency/compare/bound.hpp"
#include "libconsistency/reference/error_detail.hpp"

namespace consistency {

/// The element at which a comparison failed worst.
struct Spot {
  Phase phase;
  TensorId tensor;
  Index element;
};

/// All that the references can say about one element, and the quick bounds of its whole tensor.
struct Examination {
  Bound bound;
  reference::Lineage lineage;  ///< As it stands at the end of the element's own step.
  int step = 0;
  std::optional<reference::Doubt> doubt;

  reference::EstimateTable estimates;
  SharedTensor initial;  ///< Under `grad_req: add`.

  Bound bound_at(Index i) const {
    const reference::Estimate estimate = estimates.at(i);
    return {estimate, bound.dtype, initial ? estimate.value - initial->at(i) : 0};
  }
};

/// One for each spot. They share the references' passes, which in a graph are most of the cost.
std::vector<Examination> examine(const Basis& basis, std::span<const Spot> spots);
Examination examine(const Basis& basis, const Spot& spot);

/// Only the true value and the quick sigma at each spot.
std::vector<reference::Estimate> estimate(const Basis& basis, std::span<const Spot> spots);

}  // namespace consistency
