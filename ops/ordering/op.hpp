#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::ordering {

/// What sort, topk, argmax and argmin all do: pick the first `count` of each line, in some order.
struct Picking {
  Lines lines;
  Index count = 1;
  bool largest_first;
  bool is_stable = false;  ///< Equal elements must keep their order.
  bool is_sorted = true;   ///< Otherwise the picks may come in any order.
  bool gives_values;

  /// Throws OperandError.
  explicit Picking(const Node& node);

  /// Where the pick of one rank lies in a result.
  Index at(Index line, Index rank) const {
    return (line / lines.inner * count + rank) * lines.inner + line % lines.inner;
  }
};

}  // namespace consistency::ops::ordering
