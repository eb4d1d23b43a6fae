#pragma once

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/numbers/estimate.hpp"

namespace consistency {

/// How far from the true value a stored one may lie, given what the arithmetic may be off by. The
/// final store is half a step at most, and no part of sigma: eight times its deviation would let a
/// truncating cast pass.
inline double radius_in(const FloatFormat& format, double centre, double spread, double addend) {
  const double addend_step = format.ulp(std::abs(addend) + spread);
  return spread + (format.ulp(std::abs(centre) + spread) + (addend == 0 ? 0 : addend_step)) / 2;
}

/// The values that a correct kernel may store in one element.
struct Bound {
  reference::Estimate estimate;
  DType dtype = DType::f64;
  double addend = 0;  ///< Under `grad_req: add`, the part that a kernel may round before adding.

  bool is_undecidable() const { return estimate.alternatives.is_undecidable(); }

  /// How far from `centre`, a true outcome, a stored value may lie.
  double radius(double centre) const;

  /// The true value, or where a doubt leaves several, the one nearest to `value`.
  double nearest_outcome(double value) const;

  /// The distance of `value` from the nearest true outcome, over the radius. Above 1 is wrong.
  double ratio(double value) const;
};

}  // namespace consistency
