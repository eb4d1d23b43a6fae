#pragma once

#include "libconsistency/compare/tolerance.hpp"
#include "libconsistency/core/tensor.hpp"

namespace consistency {

/// The errors of a tensor's elements, each as a multiple of what is allowed there.
struct Comparison {
  double error = 0;  ///< The largest. Above 1 fails.
  Index worst = 0;   ///< The first element with that error, where it fails.
  Index failed = 0;

  void add(Index element, double element_error) {
    if (element_error > 1) ++failed;
    if (element_error > error) {
      error = element_error;
      worst = element;
    }
  }

  /// Takes in the comparison of other elements.
  void merge(const Comparison& other) {
    failed += other.failed;
    if (other.error > error || (other.error == error && other.worst < worst)) {
      error = other.error;
      worst = other.worst;
    }
  }
};

/// Counts that show how much a comparison could have caught. Passing means little where the
/// expected values are mostly zero, or where any value would pass.
struct Coverage {
  Index elements = 0;
  Index zeros = 0;        ///< Elements whose expected value is zero.
  Index not_finite = 0;   ///< Elements whose expected value is NaN or infinite.
  Index undecidable = 0;  ///< Elements where any value would pass.
  Index too_fine = 0;     ///< Elements where the next value that the dtype can store would fail.
  bool rejects_zeros = false;  ///< An answer of all zeros would fail.
  double largest = 0;          ///< Under a fixed tolerance, the largest finite expected value.

  bool decides_something() const { return elements > undecidable; }

  void merge(const Coverage& other) {
    elements += other.elements;
    zeros += other.zeros;
    not_finite += other.not_finite;
    undecidable += other.undecidable;
    too_fine += other.too_fine;
    rejects_zeros |= other.rejects_zeros;
    largest = std::max(largest, other.largest);
  }
};

/// |a - b| / allowed. Zero for equal values, whatever is allowed. NaN matches only NaN, and an
/// infinity only itself; any other pair with one of those is infinitely wrong.
double error_ratio(double a, double b, double allowed);

/// Compares `a` with `b` rounded to a's dtype. The shapes must match. Adds to `coverage`, if given.
Comparison compare(const Tensor& a, const Tensor& b, const Allowance& allowance,
                   Coverage* coverage = nullptr);

/// How many steps of `dtype` lie from one value to the other. Infinite where one is NaN.
double ulp_distance(double a, double b, DType dtype);

}  // namespace consistency
