#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "libconsistency/core/shape.hpp"

// The rules by which a correct kernel's error arises and spreads. The screen and the tracked
// numbers both follow them, and number.hpp builds the other operations from these. docs/bounds.md
// gives the reasons.
namespace consistency::reference {

/// A correct kernel lands within this many standard deviations.
inline constexpr double sigmas_allowed = 8;

/// How far under overflow a factor must stay, for its product to be decidable. Kernels may multiply
/// in another order.
inline constexpr double factor_headroom = 16;

/// Of a rounding error that is uniform within ±`largest_error`.
template <class Real>
constexpr Real rounding_variance(Real largest_error) {
  return largest_error * largest_error * (Real{1} / 3);
}

/// Of the error of storing a value in a type that has this spacing there.
template <class Real>
constexpr Real store_variance(Real spacing) {
  return rounding_variance(spacing / 2);
}

/// Stands for an error that may be anywhere within ±`limit`, and need not average out. The extra
/// eighth leaves room for the roundings that come on top, since variances add and limits do not.
template <class Real>
constexpr Real bias_variance(Real limit) {
  const Real sigma = limit * Real{1.125} / sigmas_allowed;
  return sigma * sigma;
}

/// For a bias that is as large as the roundings that come with it. Either may then be near its
/// limit while the other is too, so their reaches add.
template <class Real>
Real variance_with_bias(Real variance, Real limit) {
  const Real sigma = std::sqrt(variance) + std::abs(limit) * Real{1.125} / sigmas_allowed;
  return sigma * sigma;
}

/// Each addition of a sum rounds its partial sum. This is the sum of their squares, on average over
/// the orders of `count` terms with this `total` and this sum of `squares`.
template <class Real>
constexpr Real expected_partial_squares(Real count, Real total, Real squares) {
  return count * (total * total * (Real{1} / 3) + squares / 2);
}

/// Under Freedom::narrow_partial_sums: the summed squares of what is rounded to 16 bits. That is up
/// to 32 parts of a sum, as split-K or atomics make them, and their running total.
template <class Real>
constexpr Real narrow_partial_squares(Real count, Real total, Real squares) {
  const Real parts = std::min<Real>(count, 32);
  return squares + total * total / parts + expected_partial_squares(parts, total, squares);
}

/// The i-th of `count` evenly spaced values. Kernels step from either end or scale afterwards, so
/// it has two roundings at the size of the ends, even where it is small or representable.
template <class Real>
struct Spaced {
  Real value;
  Real extent;

  Spaced(Real first, Real last, Index count, Index i)
      : value(first + (last - first) * static_cast<Real>(i) / static_cast<Real>(count - 1)),
        extent(std::max(std::abs(first), std::abs(last))) {}

  static Real variance(Real of_first, Real of_last, Real of_rounding_the_extent) {
    return std::max(of_first, of_last) + 2 * of_rounding_the_extent;
  }
};

/// An operation's value and its partial derivatives.
template <class Real>
struct Linearised {
  Real value;
  Real along_a;
  Real along_b;
  bool multiplies_errors = false;

  /// What the operands' variances pass on, to first order.
  Real linear_variance(Real of_a, Real of_b) const {
    return along_a * along_a * of_a + along_b * along_b * of_b;
  }
  /// In full. An exact operand adds nothing, even where the slope is infinite.
  Real variance(Real of_a, Real of_b) const {
    const Linearised inexact{value, of_a == 0 ? 0 : along_a, of_b == 0 ? 0 : along_b};
    return inexact.linear_variance(of_a, of_b) + (multiplies_errors ? of_a * of_b : 0);
  }
};

/// What most operations are like. Each also has `at(a, b)`, which gives a Linearised.
struct Operation {
  /// Its own error, in variances of one rounding of its result.
  static constexpr double roundings = 1;
  static constexpr bool is_singular_at_zero = false;
  static constexpr bool is_periodic = false;

  /// Whether every correct kernel gets exactly this result from these exact operands.
  static bool is_exact(double /*a*/, double /*b*/, double /*result*/) { return false; }
};

struct Add : Operation {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {a + b, 1, 1};
  }
  /// Whether this operand leaves the other's digits as they are, so that nothing is rounded.
  static bool is_neutral(auto operand) { return operand == 0; }
  static bool is_exact(double a, double b, double sum) { return sum - a == b && sum - b == a; }
};

struct Multiply : Operation {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {a * b, b, a, true};
  }
  static bool is_neutral(auto operand) { return std::abs(operand) == 1; }
  static bool is_exact(double a, double b, double product) { return std::fma(a, b, -product) == 0; }
};

struct Divide : Operation {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {a / b, 1 / b, -a / b / b};
  }
  /// `at(a, b).linear_variance`, rearranged to need one division.
  template <class Real>
  static Real linear_variance(Real quotient, Real b, Real of_a, Real of_b) {
    return (of_a + quotient * quotient * of_b) / (b * b);
  }
  /// Kernels multiply by a reciprocal, which is exact only for a power of two.
  static bool is_exact(double /*a*/, double b, double /*quotient*/) {
    int exponent = 0;
    return std::abs(std::frexp(b, &exponent)) == 0.5;
  }
};

/// Never exact, since kernels go through an approximate reciprocal root.
struct Root : Operation {
  static constexpr bool is_singular_at_zero = true;

  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    const Real root = std::sqrt(a);
    return {root, 1 / (2 * root), 0};
  }
};

/// A function of the C library, which is good to a few units in the last place.
struct LibraryFunction : Operation {
  /// An error of 2u, against one rounding's u / sqrt(3).
  static constexpr double roundings = 12;

  /// The documented limit of the error of CUDA's fast f32 intrinsic, for the operands `a` and `b`.
  /// Zero where `roundings` covers it already.
  static double fast_error(double /*a*/, double /*b*/, double /*result*/) { return 0; }
};

struct Exp : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    const Real power = std::exp(a);
    return {power, power, 0};
  }
};

struct Log : LibraryFunction {
  static constexpr bool is_singular_at_zero = true;

  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::log(a), 1 / a, 0};
  }
  static double fast_error(double a, double /*b*/, double /*result*/) {
    return a >= 0.5 && a <= 2 ? std::exp2(-21.41) : 0;
  }
};

struct Tanh : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    const Real value = std::tanh(a);
    return {value, 1 - value * value, 0};
  }
  static double fast_error(double /*a*/, double /*b*/, double result) {
    return 0x1p-11 * std::abs(result);
  }
};

struct Erf : LibraryFunction {
  /// Of Abramowitz and Stegun's formula 7.1.26, as vector code evaluates it in f32.
  static constexpr double polynomial_error = 6e-7;

  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::erf(a), 2 * std::numbers::inv_sqrtpi_v<Real> * std::exp(-a * a), 0};
  }
};

struct Erfc : LibraryFunction {
  /// CUDA documents 4 ULP for it, twice that of erf.
  static constexpr double roundings = 4 * LibraryFunction::roundings;

  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {std::erfc(a), -Erf::at(a, b).along_a, 0};
  }
};

struct Expm1 : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::expm1(a), std::exp(a), 0};
  }
};

struct Log1p : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::log1p(a), 1 / (1 + a), 0};
  }
};

struct Arctangent : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::atan(a), 1 / (1 + a * a), 0};
  }
};

struct Arcsine : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::asin(a), 1 / std::sqrt(1 - a * a), 0};
  }
};

struct Arccosine : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {std::acos(a), -Arcsine::at(a, b).along_a, 0};
  }
};

struct PeriodicFunction : LibraryFunction {
  static constexpr bool is_periodic = true;

  /// Past π it grows with the argument, to cover PTX's limits of 2^-20.5 at 2π and 2^-14.7 at 100π.
  static double fast_error(double a, double /*b*/, double /*result*/) {
    return std::exp2(-21.19) + std::max(std::abs(a) - std::numbers::pi, 0.0) * std::exp2(-22.5);
  }
};

struct Sine : PeriodicFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::sin(a), std::cos(a), 0};
  }
};

struct Cosine : PeriodicFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::cos(a), -std::sin(a), 0};
  }
};

struct Power : LibraryFunction {
  static constexpr bool is_singular_at_zero = true;

  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    const Real power = std::pow(a, b);
    if (a == 0) return {power, b == 1 ? Real{1} : 0, 0};
    return {power, b * power / a, power * std::log(std::abs(a))};
  }
  /// It is exp2(b * log2(a)), whose logarithm is off by 2^-22 near 1 and by 2 ULP elsewhere.
  static double fast_error(double a, double b, double result) {
    if (a == 0) return 0;
    const double of_exponent =
        std::abs(b) * 0x1p-22 * (1 + 1.25 * std::abs(std::log2(std::abs(a))));
    return std::abs(result) * std::numbers::ln2 * of_exponent;
  }
};

}  // namespace consistency::reference
