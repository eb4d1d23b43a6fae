#pragma once

#include <optional>
#include <span>

#include "libconsistency/bounds/bound.hpp"
#include "libconsistency/bounds/bound_inputs.hpp"
#include "libconsistency/numbers/error_detail.hpp"

namespace consistency {

/// The element at which a comparison failed worst.
struct ElementRef {
  Phase phase;
  TensorId tensor;
  Index element;
};

/// All that the references can say about one element, and the quick bounds of its whole tensor.
struct ElementDetail {
  Bound bound;
  reference::ErrorOrigin origin;  ///< As it stands at the end of the element's own step.
  int step = 0;
  std::optional<reference::Ambiguity> ambiguity;

  reference::EstimateTable estimates;
  SharedTensor initial;  ///< Under `grad_req: add`.

  Bound bound_at(Index i) const {
    const reference::Estimate estimate = estimates.at(i);
    return {estimate, bound.dtype, initial ? estimate.value - initial->at(i) : 0};
  }
};

/// One for each spot. They share the references' passes, which in a graph are most of the cost.
std::vector<ElementDetail> examine(const BoundInputs& basis, std::span<const ElementRef> spots);
ElementDetail examine(const BoundInputs& basis, const ElementRef& spot);

/// Only the true value and the quick sigma at each spot.
std::vector<reference::Estimate> estimate(const BoundInputs& basis,
                                          std::span<const ElementRef> spots);

}  // namespace consistency
