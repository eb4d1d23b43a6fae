#pragma once

#include "libconsistency/graph/node.hpp"

namespace consistency::ops::linear {

namespace port {
enum : int { data, weight, bias };
}

struct Geometry {
  Index rows;  ///< All of the data's axes but the last.
  Index in;
  Index out;

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Geometry(const Node& node);
};

}  // namespace consistency::ops::linear
