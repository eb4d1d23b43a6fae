#pragma once

#include "libconsistency/explain/explain.hpp"
#include "libconsistency/explain/wrong_tensor.hpp"

// The parts that explanations are made of.
namespace consistency {

/// A sum or a node is named as the cause only if it loses at least one decimal digit.
inline constexpr double notable_growth = 10;

/// How far `value`, stored in `dtype`, lies from the truth. `sigma` leaves out that store.
Distance distance_from(const reference::Estimate& truth, double sigma, double value, DType dtype,
                       int context);

/// Adds where a wrong run first goes wrong, and in what pattern.
void describe_defect(const JudgedRun& wrong, const ElementRef& at, Explanation& explanation);

/// Two runs that are both within their derived bounds at an element, but differ there by more than
/// a fixed tolerance.
struct Disagreement {
  const ContextRun& a;
  const ContextRun& b;
  const ElementRef& at;
  const Allowance& allowance;
  const ElementDetail& detail;  ///< This and `solver` use the lower precision of the two sides.
  Solver& solver;
};

/// Adds the cause, its evidence, and what tolerance would hold.
void describe_noise(const Disagreement& disagreement, Explanation& explanation);

/// Where in a tensor the wrong elements lie, if chance is unlikely to have put them there.
std::optional<Pattern> place_pattern(const ElementSet& wrong, const ElementSet& judged,
                                     const Shape& shape);

/// The simplest fault that would account for a wrong tensor's values, if one does.
std::optional<Pattern> value_pattern(const WrongTensor& wrong);

/// The same among the faults of quantised kernels.
std::optional<Pattern> code_pattern(const WrongTensor& wrong);

}  // namespace consistency
