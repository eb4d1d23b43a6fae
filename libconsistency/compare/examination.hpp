#pragma once

#include <optional>

#include "libconsistency/compare/basis.hpp"
#include "libconsistency/compare/bound.hpp"
#include "libconsistency/reference/error_detail.hpp"

namespace consistency {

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

Examination examine(const Basis& basis, TensorId tensor, Index element);

}  // namespace consistency
