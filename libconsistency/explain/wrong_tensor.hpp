#pragma once

#include "libconsistency/bounds/solver.hpp"
#include "libconsistency/numbers/faulty.hpp"

namespace consistency {

/// A regularity in a tensor's wrong elements, which hints at the fault.
struct Pattern {
  std::string name;         ///< For scripts.
  std::string text;         ///< A clause: "only the last 3 columns are wrong".
  std::string advice = {};  ///< Sentences: the setting that would allow it, and what that costs.
};

/// The elements of a wrong tensor that its explanation looks at: all that were judged, or where
/// those are many, a sample.
struct Examined {
  ElementSet typical;
  ElementSet wrong;  ///< With the worst.
  ElementSet all;    ///< Both, and the tensor's first few, which a report shows.

  Examined(const Effort& effort, const TensorResult& result);
};

/// A tensor that failed, with all that the search for its pattern works from.
struct WrongTensor {
  Solver& solver;
  const Observed& observed;
  const TensorResult& result;
  /// The wrong elements lie in one region, which rounding would not do.
  bool has_a_place;
  const Tensor& values = *observed.values;
  const Examined examined{solver.effort(observed.tensor), result};
  const TensorBounds& bounds = solver.bounds(observed.phase, observed.tensor, examined.all);

  const Precision& precision() const { return solver.inputs().precision; }

  /// Whether one element needs most of a large backward pass, which only a screen can afford.
  bool needs_a_large_pass() const {
    return solver.effort(observed.tensor).is_dear() &&
           solver.inputs().program->is_costly_gradient(observed.tensor);
  }

  /// The share of the wrong elements for which `test(element)` holds.
  template <class Test>
  double share_of_wrong(const Test& test) const {
    Index count = 0;
    for (const Index i : examined.wrong) count += test(i) ? 1 : 0;
    return static_cast<double>(count) / static_cast<double>(examined.wrong.count());
  }

  /// Up to `most` of the wrong elements, spread evenly. The worst comes first.
  std::vector<Index> sample(Index most) const;

  /// Runs the reference with `fault` planted, and calls `take(element, value)` for each of
  /// `elements`.
  void run_with(reference::ArithmeticFault fault, std::span<const Index> elements,
                const std::function<void(Index, double)>& take) const;
};

/// A planted fault that gives the very values that the kernel gave, if there is one.
std::optional<Pattern> matching_fault(const WrongTensor& wrong);

/// A default freedom that the context forbids, and under which the tensor would pass.
std::optional<Pattern> forbidden_default(const WrongTensor& wrong);

/// The narrowest looser setting that the errors fit: they pass under it, and lie where it puts
/// them.
std::optional<Pattern> fitting_setting(const WrongTensor& wrong);

/// For a cause that is certain: how to allow `looser` and what that costs, or why not to.
std::string advice_on(const WrongTensor& wrong, const Arithmetic& looser);

}  // namespace consistency
