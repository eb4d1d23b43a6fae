#pragma once

#include "libconsistency/compare/examination.hpp"
#include "libconsistency/explain/explain.hpp"

namespace consistency {

/// Two right answers that differ by more than a fixed tolerance.
struct Disagreement {
  const Outcome& a;
  const Outcome& b;
  const Spot& spot;
  const Examination& examination;  ///< On a basis that covers both.
  const Allowance& allowance;
};

/// Adds the cause, its evidence, and what tolerance would hold.
void describe_noise(const Disagreement& disagreement, Explanation& explanation);

}  // namespace consistency
