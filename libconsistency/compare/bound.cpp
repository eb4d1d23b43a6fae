#include "libconsistency/compare/bound.hpp"

#include "libconsistency/reference/tracker.hpp"

namespace consistency {
namespace {

double ratio_from(const Bound& bound, double centre, double value) {
  if (std::isnan(value) || std::isnan(centre))
    return std::isnan(value) && std::isnan(centre) ? 0 : INFINITY;
  if (std::isinf(centre)) return value == centre ? 0 : INFINITY;
  const double radius = bound.radius(centre);
  if (std::isinf(value)) {
    // The radius includes the half step past the largest value, at which a store overflows.
    const double towards = value > 0 ? centre : -centre;
    return towards - format_of(bound.dtype).largest() + radius >= format_of(bound.dtype).ulp(value)
               ? 0
               : INFINITY;
  }
  const double residual = centre == bound.estimate.value ? bound.estimate.residual : 0;
  const double distance = std::abs(value - centre - residual);
  return distance == 0 ? 0 : distance / radius;
}

}  // namespace

double Bound::radius(double centre) const {
  return radius_in(format_of(dtype), centre, reference::sigmas_allowed * estimate.sigma, addend);
}

double Bound::nearest_outcome(double value) const {
  const reference::Swing<double>& swing = estimate.swing;
  if (!swing || !std::isfinite(value)) return estimate.value;
  if (!swing.gap) return std::clamp(value, swing.low, swing.high);
  return std::abs(value - swing.low) <= std::abs(value - swing.high) ? swing.low : swing.high;
}

double Bound::ratio(double value) const {
  const reference::Swing<double>& swing = estimate.swing;
  if (!swing) return ratio_from(*this, estimate.value, value);
  if (swing.is_undecidable() || (!swing.gap && swing.low <= value && value <= swing.high)) return 0;
  return std::min(ratio_from(*this, swing.low, value), ratio_from(*this, swing.high, value));
}

}  // namespace consistency
