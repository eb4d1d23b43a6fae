#pragma once

#include <algorithm>
#include <cmath>

#include "libconsistency/compare/comparison.hpp"

// How two results differ that should be the same to the bit.
namespace consistency {

/// Over the elements of `a`, with which `b` starts.
struct Difference {
  Index elements = 0;
  double ulps = 0;
  double relative = 0;  ///< The largest, as a share of the largest value.
};

inline Difference difference_of(const Tensor& a, const Tensor& b) {
  Difference difference;
  double largest = 0, widest = 0;
  for (Index i = 0; i < a.size(); ++i) {
    largest = std::fmax(largest, std::abs(a.at(i)));
    if (error_ratio(a.at(i), b.at(i), 0) == 0) continue;
    ++difference.elements;
    difference.ulps = std::max(difference.ulps, ulp_distance(a.at(i), b.at(i), a.dtype()));
    widest = std::fmax(widest, std::abs(a.at(i) - b.at(i)));
  }
  difference.relative = widest > 0 ? widest / largest : 0;
  return difference;
}

}  // namespace consistency
