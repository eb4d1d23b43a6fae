#pragma once

#include "libconsistency/bounds/examination.hpp"
#include "libconsistency/explain/explain.hpp"

namespace consistency {

/// Two right answers that differ by more than a fixed tolerance.
struct Disagreement {
  const ContextRun& a;
  const ContextRun& b;
  const ElementRef& spot;
  const ElementDetail& examination;  ///< On a basis that covers both.
  const Allowance& allowance;
};

/// Adds the cause, its evidence, and what tolerance would hold.
void describe_noise(const Disagreement& disagreement, Explanation& explanation);

}  // namespace consistency
