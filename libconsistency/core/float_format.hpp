#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

namespace consistency {

/// 2 to the power `exponent`, which must be from -1022 to 1023.
inline double normal_power(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

inline double power_of_two(int exponent) {
  return exponent < -1022 ? std::ldexp(1.0, exponent) : normal_power(exponent);
}

/// The largest power of two that is not above the size of `value`.
inline double binade_of(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & 0x7ff0000000000000);
}

/// The set of values that a binary floating-point type can hold.
struct FloatFormat {
  int digits;                ///< Significant bits, the hidden one included.
  int min_exponent;          ///< The smallest normal value is 2 to this power.
  int max_exponent;          ///< The largest finite value is just under twice 2 to this power.
  bool has_infinity = true;  ///< If false, overflow gives NaN, which is the all-ones pattern.

  bool operator==(const FloatFormat&) const = default;

  /// Half the distance from 1 to the next value.
  double unit_roundoff() const { return power_of_two(-digits); }
  double smallest_normal() const { return power_of_two(min_exponent); }
  double largest() const {
    return (2 - (has_infinity ? 2 : 4) * unit_roundoff()) * power_of_two(max_exponent);
  }

  /// The spacing of values at `value`.
  double ulp(double value) const {
    return std::min(std::max(binade_of(value), normal_power(min_exponent)),
                    normal_power(max_exponent)) *
           normal_power(1 - digits);
  }
  long double ulp(long double value) const {
    const int exponent = std::isfinite(value) ? std::ilogb(value) : max_exponent;
    return power_of_two(std::clamp(exponent, min_exponent, max_exponent) + 1 - digits);
  }

  /// To nearest, ties to even.
  template <std::floating_point Real>
  Real round(Real value) const {
    const Real spacing = ulp(value);
    const Real rounded = std::rint(value / spacing) * spacing;
    if (std::abs(rounded) <= largest()) return rounded;
    if (std::isnan(value) || !has_infinity) return std::numeric_limits<Real>::quiet_NaN();
    return std::copysign(std::numeric_limits<Real>::infinity(), value);
  }

  /// Towards zero, whatever the format's range.
  template <std::floating_point Real>
  Real truncate(Real value) const {
    const Real spacing = ulp(value);
    return std::trunc(value / spacing) * spacing;
  }
};

inline constexpr FloatFormat tf32_format{11, -126, 127};

/// The format of the values that both `a` and `b` can hold. It may equal neither: for f16 and bf16
/// it has bf16's digits and f16's range.
constexpr FloatFormat common_format(const FloatFormat& a, const FloatFormat& b) {
  return {std::min(a.digits, b.digits), std::max(a.min_exponent, b.min_exponent),
          std::min(a.max_exponent, b.max_exponent), a.has_infinity && b.has_infinity};
}

}  // namespace consistency
