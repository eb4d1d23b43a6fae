#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "libconsistency/numbers/tracker.hpp"

// What a tracked number needs to know about each arithmetic operation.
namespace consistency::reference {

/// Of one rounding in the accumulate type: uniform within half a unit, and no finer than the
/// spacing of subnormal numbers.
template <class Real>
Real rounding_variance(Real value, const Tracker& tracker) {
  if (value == 0) return 0;
  const Real size =
      tracker.unit_roundoff * std::max<Real>(std::abs(value), tracker.smallest_normal);
  return size * size / 3;
}

/// An operation's value and its partial derivatives.
template <class Real>
struct Linearised {
  Real value;
  Real along_a;
  Real along_b;
  bool multiplies_errors = false;

  /// An exact operand adds nothing, even where the slope is infinite.
  Real variance(Real of_a, Real of_b) const {
    return (of_a == 0 ? 0 : along_a * along_a * of_a) + (of_b == 0 ? 0 : along_b * along_b * of_b) +
           (multiplies_errors ? of_a * of_b : 0);
  }
};

// `is_exact(a, b, result)` says whether every correct kernel gets exactly that result.

struct Add {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {a + b, 1, 1};
  }
  static bool is_exact(double a, double b, double sum) { return sum - a == b && sum - b == a; }
};

struct Multiply {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {a * b, b, a, true};
  }
  static bool is_exact(double a, double b, double product) { return std::fma(a, b, -product) == 0; }
};

struct Divide {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    return {a / b, 1 / b, -a / b / b};
  }
  /// Kernels multiply by a reciprocal, which is exact only for a power of two.
  static bool is_exact(double /*a*/, double b, double /*quotient*/) {
    int exponent = 0;
    return std::abs(std::frexp(b, &exponent)) == 0.5;
  }
};

struct Root {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    const Real root = std::sqrt(a);
    return {root, 1 / (2 * root), 0};
  }
  /// Kernels go through an approximate reciprocal root.
  static bool is_exact(double /*a*/, double /*unused*/, double /*root*/) { return false; }
};

/// A function of the C library, which is good to a few units in the last place.
struct LibraryFunction {
  /// In variances of one rounding: an error of 2u, against u / sqrt(3).
  static constexpr double roundings = 12;

  static bool is_exact(double /*a*/, double /*b*/, double /*result*/) { return false; }
};

struct Exp : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    const Real power = std::exp(a);
    return {power, power, 0};
  }
};

struct Log : LibraryFunction {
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
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::sin(a), std::cos(a), 0};
  }
};

struct Cosine : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real /*unused*/) {
    return {std::cos(a), -std::sin(a), 0};
  }
};

struct Power : LibraryFunction {
  template <class Real>
  static Linearised<Real> at(Real a, Real b) {
    const Real power = std::pow(a, b);
    if (a == 0) return {power, b == 1 ? Real{1} : 0, 0};
    return {power, b * power / a, power * std::log(std::abs(a))};
  }
};

template <class Operation>
inline constexpr double roundings_of =
    std::is_base_of_v<LibraryFunction, Operation> ? LibraryFunction::roundings : 1;

/// Of the error of rounding to a grid with this spacing.
template <class Real>
constexpr Real store_variance(Real spacing) {
  return spacing * spacing / 12;
}

/// The sum of the squared partial sums of `count` terms, on average over their orders.
template <class Real>
constexpr Real expected_partial_squares(Real count, Real total, Real squares) {
  return count * (total * total * (Real{1} / 3) + squares / 2);
}

}  // namespace consistency::reference
