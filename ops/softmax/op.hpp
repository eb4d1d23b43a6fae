#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::softmax {

namespace port {
enum : int { data, target };
}

enum class Reduction { mean, sum, none };

/// Cross entropy, with one line of logits for each target.
struct Loss {
  Lines lines;
  Reduction reduction;
  Index ignored;
  double smoothing;

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Loss(const Node& node);

  /// The element of the output that a line goes into.
  constexpr Index result_of(Index line) const { return reduction == Reduction::none ? line : 0; }
};

inline Lines lines_of(const Node& node) { return {node.shape(port::data), axis_of(node, "dim")}; }

}  // namespace consistency::ops::softmax
