#pragma once

#include "libconsistency/eval/selection.hpp"

namespace consistency {

/// How many elements of one tensor the term-by-term passes can afford. It goes by what an element
/// costs, and never by the clock, so a report is the same on every machine.
class Effort {
 public:
  Effort(const Program& program, TensorId tensor);

  /// Whether one element alone takes a good part of a second, as in a large attention head.
  bool is_dear() const { return cost_ == Cost::matrix; }
  /// Too many to explain one by one.
  bool is_many(Index count) const;
  /// So many that even the checks of a pass take short cuts.
  bool is_large(Index count) const { return is_dear() || count > 1 << 16; }

  /// Each gives all of `elements`, or where they are many, a sample: to confirm in the thorough
  /// pass, and to stand for the tensor in the quick pass or in simulated kernels.
  ElementSet few_of(const ElementSet& elements) const;
  ElementSet typical_of(const ElementSet& elements) const;

 private:
  /// What one element needs. A user's own reference costs the same for one as for all.
  enum class Cost { everything, little, long_sum, matrix };

  Cost cost_ = Cost::little;
};

}  // namespace consistency
