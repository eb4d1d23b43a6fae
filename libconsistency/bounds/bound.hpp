#pragma once

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/numbers/estimate.hpp"

namespace consistency {

/// How far from the true value a stored one may lie, where the arithmetic may be off by `spread`.
/// The final store adds half a step. It is kept out of sigma, because eight times its deviation is
/// over two steps, and a truncating cast would pass.
inline double radius_in(const FloatFormat& format, double centre, double spread, double addend,
                        double steps = 0.5) {
  const double addend_step = format.ulp(std::abs(addend) + spread);
  return spread + (format.ulp(std::abs(centre) + spread) + (addend == 0 ? 0 : addend_step)) * steps;
}

/// The values that a correct kernel may store in one element. A Solver derives it.
struct Bound {
  reference::Estimate estimate;
  DType dtype = DType::f64;
  double addend = 0;  ///< Under `grad_req: add`, the part that a kernel may round before adding.
  bool is_stochastic = false;  ///< The final store may be off by a whole step.

  bool is_undecidable() const { return estimate.alternatives.is_undecidable(); }

  /// How far from `centre`, a true outcome, a stored value may lie.
  double radius(double centre) const;

  /// How far from the true value a stored one may lie, with its alternatives.
  double reach() const;

  /// The true value, or where an ambiguity leaves several, the one nearest to `value`.
  double nearest_outcome(double value) const;

  /// The distance of `value` from the nearest true outcome, over the radius. Above 1 is wrong.
  double ratio(double value) const;
};

}  // namespace consistency
