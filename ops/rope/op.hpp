#pragma once

#include "libconsistency/graph/node.hpp"

namespace consistency::ops::rope {

/// Each row of `width` elements is turned as `width / 2` pairs.
struct Geometry {
  Index rows;  ///< Over all batches, heads and positions.
  Index positions;
  Index width;
  double base;
  bool interleaved;

  /// Throws OperandError.
  explicit Geometry(const Node& node);

  constexpr Index pairs() const { return width / 2; }
  constexpr Index first_of(Index row, Index pair) const {
    return row * width + (interleaved ? 2 * pair : pair);
  }
  /// From the first element of a pair to the second.
  constexpr Index gap() const { return interleaved ? 1 : pairs(); }
};

}  // namespace consistency::ops::rope
