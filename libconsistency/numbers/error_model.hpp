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

/// Of a rounding error that is uniform within ±`largest_error`.
template <class Real>
constexpr Real rounding_variance(Real largest_error) {
  return largest_error * largest_error / 3;
}

/// Of the error of storing a value in a type that has this spacing there.
template <class Real>
constexpr Real store_variance(Real spacing) {
  return rounding_variance(spacing / 2);
}

/// Each addition of a sum rounds its partial sum. This is the sum of their squares, on average over
/// the orders of `count` terms with this `total` and this sum of `squares`.
template <class Real>
constexpr Real expected_partial_squares(Real count, Real total, Real squares) {
  return count * (total * total * (Real{1} / 3) + squares / 2);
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
  static double linear_variance(double quotient, double b, double of_a, double of_b) {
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
};

struct Tanh : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    const Real value = std::tanh(a);
    return {value, 1 - value * value, 0};
  }
};

struct Erf : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::erf(a), 2 * std::numbers::inv_sqrtpi_v<Real> * std::exp(-a * a), 0};
  }
};

struct Sine : LibraryFunction {
  static constexpr bool is_periodic = true;

  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::sin(a), std::cos(a), 0};
  }
};

struct Cosine : LibraryFunction {
  static constexpr bool is_periodic = true;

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
};

}  // namespace consistency::reference
