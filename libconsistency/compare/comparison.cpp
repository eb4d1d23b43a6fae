#include "libconsistency/compare/comparison.hpp"

#include "libconsistency/core/float_format.hpp"

namespace consistency {
namespace {

/// The place of `value` among the format's values, counting from zero.
long double rank_in(const FloatFormat& format, double value) {
  const long double magnitude =
      std::isinf(value) ? std::ldexp(2.0L, format.max_exponent) : std::abs(value);
  const int exponent = std::clamp(std::ilogb(magnitude), format.min_exponent, format.max_exponent);
  const long double below =
      std::ldexp(static_cast<long double>(exponent - format.min_exponent), format.digits - 1);
  return std::copysign(below + magnitude / format.ulp(magnitude), static_cast<long double>(value));
}

}  // namespace

double error_ratio(double a, double b, double allowed) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  if (!std::isfinite(a) || !std::isfinite(b) || allowed == 0) return INFINITY;
  const double difference = std::abs(a - b);
  return std::isinf(difference) ? std::abs(a / allowed - b / allowed) : difference / allowed;
}

Comparison compare(const Tensor& a, const Tensor& b, const Allowance& allowance) {
  Comparison comparison;
  with_type(a.dtype(), [&]<class T>(T) {
    for (Index i = 0; i < a.size(); ++i) {
      const auto b_value = static_cast<double>(b.view().as<T>()[i]);
      comparison.add(i, error_ratio(static_cast<double>(a.view().as<T>()[i]), b_value,
                                    allowance.atol + allowance.rtol * std::abs(b_value)));
    }
  });
  return comparison;
}

Coverage coverage_of(const Tensor& b, const Allowance& allowance) {
  const FloatFormat format = format_of(b.dtype());
  Coverage coverage{b.size()};
  with_type(b.dtype(), [&]<class T>(T) {
    for (Index i = 0; i < b.size(); ++i) {
      const double magnitude = std::abs(static_cast<double>(b.view().as<T>()[i]));
      const double allowed = allowance.atol + allowance.rtol * magnitude;
      coverage.zeros += magnitude == 0 ? 1 : 0;
      coverage.not_finite += std::isfinite(magnitude) ? 0 : 1;
      coverage.too_fine += magnitude > 0 && allowed < format.ulp(magnitude) ? 1 : 0;
      coverage.rejects_zeros |= !std::isfinite(magnitude) || magnitude > allowed;
    }
  });
  return coverage;
}

double ulp_distance(double a, double b, DType dtype) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b) ? 0 : INFINITY;
  return static_cast<double>(std::abs(rank_in(format_of(dtype), a) - rank_in(format_of(dtype), b)));
}

}  // namespace consistency
