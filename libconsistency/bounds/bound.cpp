#include "libconsistency/bounds/bound.hpp"

#include "libconsistency/numbers/error_model.hpp"

namespace consistency {
namespace {

double ratio_from(const Bound& bound, double centre, double value) {
  if (std::isnan(value) || std::isnan(centre))
    return std::isnan(value) && std::isnan(centre) ? 0 : INFINITY;
  if (std::isinf(centre)) return value == centre ? 0 : INFINITY;
  // Below a power of two the steps are smaller, and among so few codes that counts.
  const double radius = bound.radius(
      is_float_code(bound.dtype) ? std::min(std::abs(centre), std::abs(value)) : centre);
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
  return radius_in(format_of(dtype), centre, reference::sigmas_allowed * estimate.sigma, addend,
                   is_stochastic ? 1 : 0.5);
}

double Bound::reach() const {
  const reference::Alternatives<double>& alternatives = estimate.alternatives;
  return radius(estimate.value) + (alternatives ? alternatives.high - alternatives.low : 0);
}

double Bound::nearest_outcome(double value) const {
  const reference::Alternatives<double>& alternatives = estimate.alternatives;
  if (!alternatives || !std::isfinite(value)) return estimate.value;
  if (!alternatives.gap) return std::clamp(value, alternatives.low, alternatives.high);
  return std::abs(value - alternatives.low) <= std::abs(value - alternatives.high)
             ? alternatives.low
             : alternatives.high;
}

double Bound::ratio(double value) const {
  const reference::Alternatives<double>& alternatives = estimate.alternatives;
  if (!alternatives) return ratio_from(*this, estimate.value, value);
  if (alternatives.is_undecidable() ||
      (!alternatives.gap && alternatives.low <= value && value <= alternatives.high))
    return 0;
  return std::min(ratio_from(*this, alternatives.low, value),
                  ratio_from(*this, alternatives.high, value));
}

}  // namespace consistency
