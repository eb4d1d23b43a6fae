#pragma once

#include "libconsistency/reference/estimate.hpp"

namespace consistency {

/// The values that a correct kernel may store in one element.
struct Bound {
  reference::Estimate estimate;
  DType dtype = DType::f64;
  double addend = 0;  ///< Under `grad_req: add`, the part that a kernel may round before adding.

  bool is_undecidable() const { return estimate.swing.is_undecidable(); }

  /// How far from `centre`, a true outcome, a stored value may lie.
  double radius(double centre) const;

  /// The true value, or where a doubt leaves several, the one nearest to `value`.
  double nearest_outcome(double value) const;

  /// The distance of `value` from the nearest true outcome, over the radius. Above 1 is wrong.
  double ratio(double value) const;
};

}  // namespace consistency
