#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::binary {

namespace port {
enum : int { a, b };
}

struct Geometry {
  Broadcast a;
  Broadcast b;

  /// Throws OperandError where the shapes do not broadcast.
  explicit Geometry(const Node& node);

  constexpr Index size() const { return a.source.count(); }
  /// The elements of the output that each element of an input goes into.
  constexpr const Split& uses(int input) const { return input == port::a ? a.uses : b.uses; }
};

}  // namespace consistency::ops::binary
