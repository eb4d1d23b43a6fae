#pragma once

#include "libconsistency/core/activity.hpp"
#include "libconsistency/graph/precision.hpp"

namespace consistency {

namespace reference {
class Definitions;
}

/// All that the true values and their bounds depend on: a program, what a context promises about
/// its arithmetic, and the values that it got. Each run of a context has one. The context's own
/// results are no part of it, so contexts with equal BoundInputs share their bounds.
struct BoundInputs {
  const reference::Definitions* definitions;
  const Program* program;
  Precision precision;
  /// The sources. With a context's intermediates too, each node is judged on what it really got.
  Tensors given;
  /// The given values are wider than the context holds them, and that rounding counts as error.
  bool rounds_inputs = false;
  /// The given intermediates may be rounded copies of what the next node really read.
  bool intermediates_are_copies = false;
  Activity* activity = nullptr;  ///< Is told how far each pass has come.
};

}  // namespace consistency
