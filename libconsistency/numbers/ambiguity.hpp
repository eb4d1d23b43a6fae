#pragma once

#include <cmath>
#include <cstdint>

#include "libconsistency/core/shape.hpp"

namespace consistency::reference {

/// Where a branch comes from, in the words that a report will use: "offset(0, 1) puts `subject`
/// on `boundary`".
struct BranchSite {
  static constexpr Index no_single_element = -1;

  const char* subject = "";
  const char* boundary = "";
  int port = 0;                       ///< The input that decides it,
  Index element = no_single_element;  ///< and which element.
};

/// A point where correct kernels can part ways.
struct Ambiguity {
  enum class Kind {
    branch,    ///< `value` is within rounding of `threshold`.
    overflow,  ///< `value` may be too large for its type.
    singular,  ///< A divisor, or the argument of a root, is within rounding of zero.
    zero_times_infinity,
  };

  Kind kind;
  double value;
  double threshold = 0;
  BranchSite site = {};
  int step = 0;
};

/// Names one doubt of an evaluation. Zero is none.
using AmbiguityId = std::uint32_t;

/// The values that a number takes as its doubts fall either way. False where it has none.
template <class Real>
struct Alternatives {
  Real low = 0;
  Real high = 0;
  AmbiguityId ambiguity = 0;  ///< The one that moves it most.
  bool gap = false;           ///< That is its only doubt, so it is at one end or the other.

  explicit operator bool() const { return ambiguity != 0; }
  /// Whether one doubt at most moves the two numbers.
  bool moves_with(const Alternatives& other) const {
    if (ambiguity == 0 || other.ambiguity == 0) return gap || other.gap;
    return gap && other.gap && ambiguity == other.ambiguity;
  }

  bool is_undecidable() const {
    return ambiguity != 0 && !gap && (std::isinf(low) || std::isinf(high));
  }
};

}  // namespace consistency::reference
